"""The values at given ranks. The keys on either side of each are found in a way that suits the
row's length, and are then turned into a number or looked up in the row.
"""

from functools import partial

import numpy as np

import opframe

from ...keys import as_bits, order_of
from .. import Ranks, Rows
from . import long_rows, medium_rows, short_rows
from .results import write_elements, write_numbers
from .sharing import for_rows
from .sides import Sides
from .vectors import PADDING, key_dtype

# Up to this many bytes of keys, a sorting network is quicker than the partial sort.
MAX_SHORT_BYTES = 512
# Past this length, drawing a sample costs less than the passes that it saves.
MAX_MEDIUM_ROW = 1 << 19
# The sides of this many results stay in the L2 cache until they are used.
BATCH_RESULTS = 1 << 13
BYTES_PER_RESULT = 32
# Elements of a long row that are worth a thread of their own.
MIN_PIECE = 1 << 17


def at_ranks(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    rows: Rows,
    ranks: Ranks,
    out: opframe.Tensor,
    indices: opframe.Tensor | None = None,
    fractions: opframe.Tensor | None = None,
) -> None:
    bits, order = as_bits(x.data).reshape(rows), order_of(x.dtype)
    count, key_bytes = rows.outer * rows.inner, key_dtype(bits.itemsize).itemsize
    per_batch = max(1, BATCH_RESULTS // len(ranks.q))
    find_sides, scratch = medium_rows.find_sides, 2 * (rows.length + PADDING) * key_bytes
    write = partial(write_elements, 0, rows.length)
    if rows.length * key_bytes <= MAX_SHORT_BYTES:
        find_sides = short_rows.find_sides
    elif rows.length > MAX_MEDIUM_ROW:
        grain = max(MIN_PIECE, rows.length // -(-ctx.threads // count))
        in_pieces = partial(ctx.parallel_for, grain=grain)
        find_sides = partial(long_rows.find_sides, in_pieces)
        write = partial(long_rows.write_elements, in_pieces)
        scratch = long_rows.SCRATCH_PER_INPUT * rows.length * bits.itemsize

    def select(first: int, all_rows: np.ndarray) -> None:
        for start in range(0, len(all_rows), per_batch):
            batch, row = all_rows[start : start + per_batch], first + start
            sides = Sides.empty(len(ranks.q), len(batch))
            find_sides(batch, order, ranks, sides)
            if indices is None:
                rules = order, bits.itemsize, ranks.interpolation
                write_numbers(*sides, *rules, row, out.data.reshape(-1, count))
                continue
            found = as_bits(out.data).reshape(-1, count), indices.data.reshape(-1, count)
            like = np.empty(0, key_dtype(bits.itemsize))
            write(batch.reshape(-1), rows.length, order, sides.lower, like, row, *found)
            if fractions is not None:
                t = np.fmax(sides.fractions, 0)
                fractions.data.reshape(-1, count)[:, row : row + len(batch)] = t

    for_rows(ctx, bits, select, scratch + BYTES_PER_RESULT * per_batch * len(ranks.q))

"""The best k of each row. Keys are inverted for the largest, so that the best are the least."""

import numpy as np

import opframe

from ... import simd
from ...keys import as_bits, order_of
from .. import Rows
from . import best_long, best_short
from .sharing import for_rows, read_only, scratch_limit
from .vectors import key_dtype

# Up to this many bytes of keys, inserting every one costs less than finding a bound. For a k of up
# to `FEW`, that holds for twice as many.
MAX_SHORT_BYTES = 512
FEW = 24
# Threads share one row if each gets this many elements, and this many for each result.
MIN_PIECE = 1 << 18
MIN_PIECE_PER_RESULT = 16


def top_k(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    rows: Rows,
    k: int,
    largest: bool,
    ordered: bool,
    out: opframe.Tensor,
    indices: opframe.Tensor,
) -> None:
    bits, rules = as_bits(x.data).reshape(rows), (order_of(x.dtype), -largest)
    results = as_bits(out.data).reshape(-1), indices.data.reshape(-1)
    if rows.length * key_dtype(bits.itemsize).itemsize <= MAX_SHORT_BYTES * (1 + (k <= FEW)):

        def select_short(first: int, batch: np.ndarray) -> None:
            best_short.select(batch, *rules, first, rows.inner, k, *results)

        for_rows(ctx, bits, select_short, 2 * rows.length * simd.VECTOR_BYTES)
        return

    scratch = best_long.scratch_bytes(rows.length, bits.itemsize, k, scratch_limit(bits))
    piece = max(MIN_PIECE, MIN_PIECE_PER_RESULT * k)

    def select_whole(first: int, batch: np.ndarray) -> None:
        best_long.select(batch, *rules, first, rows.inner, k, scratch, *results)

    def best_of_piece(start: int, stop: int, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, positions = np.empty(k, row.dtype), np.empty(k, np.int64)
        best_long.select(row[None, start:stop], *rules, 0, 1, k, scratch, values, positions)
        return values, positions + start

    def select_in_pieces(first: int, batch: np.ndarray) -> None:
        for number, row in enumerate(batch, first):
            found = ctx.parallel_for(best_of_piece, rows.length, row, grain=piece)
            values, positions = map(np.concatenate, zip(*found, strict=True))
            values, winners = best_of_piece(0, len(values), read_only(values))
            outer, column = divmod(number, rows.inner)
            for result, part in zip(results, (values, positions[winners]), strict=True):
                result.reshape(rows.outer, k, rows.inner)[outer, :, column] = part

    shared = rows.length >= 2 * piece and rows.outer * rows.inner < ctx.threads
    for_rows(ctx, bits, select_in_pieces if shared else select_whole, scratch)

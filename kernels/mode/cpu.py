"""Chooses among the CPU's algorithms by the length of a row."""

import math

import opframe

from ..common.columns import batch_bytes, least_share
from ..common.dtypes import ORDERED
from ..common.keys import BITS, order_of
from .cpu_grad import mode_grad
from .cpu_long import long_rows
from .cpu_medium import medium_rows
from .cpu_short import short_rows
from .cpu_table import table_bytes
from .meta import split_shape

# Up to this many bytes in a row, comparing all pairs in vectors is quicker than hashing.
MAX_SHORT_BYTES = 768
# Its counts and positions are in lanes as wide as an element, which may be one byte.
MAX_SHORT_ROW_OF_BYTES = 127
# Up to this length, a table of all of a row's keys stays in the caches.
MAX_MEDIUM_ROW = 1 << 16
# Elements that are worth waking a thread for.
GRAIN = 1 << 15
# A thread's table may be three times the size of a long row, so it must serve more than one.
MIN_ROWS_PER_TABLE = 2
# Handing out a piece of a row holds the GIL for as long as counting this many elements takes. So a
# row is counted soonest by the square root of its length over this, and more threads only add work.
PIECE_OVERHEAD = 1 << 13
# What the threads' tables and copies of medium rows may take together, in bytes.
MAX_SCRATCH = 60 << 20


@opframe.register_kernel("mode", backend="cpu", dtypes=ORDERED)
def mode(
    ctx: opframe.CPUContext, x: opframe.Tensor, axis: int, keepdim: bool
) -> tuple[opframe.Tensor, opframe.Tensor]:
    out, indices = ctx.output(0), ctx.output(1)
    if not out.size:
        return out, indices
    shape, bits = split_shape(x.shape, axis), BITS[x.dtype.itemsize]
    rows, length = out.size, shape[1]
    values = x.data.reshape(shape).view(bits)
    if x.dtype.kind == "b" and values.view("uint8").max() > 1:  # Any byte but 0 is true.
        values = (values != 0).view(bits)
    arguments = (
        values,
        order_of(x.dtype),
        out.data.ravel().view(bits),
        indices.data.ravel(),
    )
    share = max(GRAIN // length, least_share(shape[2], bits.itemsize))
    if length <= (
        MAX_SHORT_BYTES // bits.itemsize if bits.itemsize > 1 else MAX_SHORT_ROW_OF_BYTES
    ):
        ctx.parallel_for(short_rows, rows, *arguments, grain=GRAIN // length)
    elif length <= MAX_MEDIUM_ROW:
        threads = MAX_SCRATCH // (table_bytes(length) + batch_bytes(length, shape[2]))
        ctx.parallel_for(medium_rows, rows, *arguments, grain=max(share, -(-rows // threads)))
    else:
        sharing = min(ctx.threads, math.isqrt(length // PIECE_OVERHEAD))
        grain = max(share, MIN_ROWS_PER_TABLE)
        time_apart = -(-rows // max(1, min(ctx.threads, rows // grain))) * length
        time_shared = rows * (length / sharing + (sharing - 1) * PIECE_OVERHEAD)
        if time_apart <= time_shared:
            ctx.parallel_for(long_rows, rows, *arguments, ctx, 1, grain=grain)
        else:
            long_rows(0, rows, *arguments, ctx, sharing)
    return out, indices


opframe.register_kernel("mode_grad", backend="cpu", dtypes=ORDERED)(mode_grad)

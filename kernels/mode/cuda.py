"""Chooses among three algorithms by the row's length: short, medium and long."""

import functools

import opframe

from ..common.dtypes import ORDERED
from . import cuda_table as table
from .cuda_grad import mode_grad
from .cuda_long import mode_of_long_rows
from .cuda_table import ceil_div
from .meta import split_shape

SHORT = opframe.CudaKernel(
    "short_rows.cu", "short_rows", table.KINDS, (3, 4, 6, 8, 12, 32), (1, 2, 4, 8, 16, 32)
)
MEDIUM = opframe.CudaKernel(
    "medium_rows.cu", "medium_rows", table.KINDS, (5, 6, 7, 8), table.WIDTHS
)

# Up to this length, sorting a row costs less than hashing it.
MAX_SHORT_ROW = 128
# The same where the axis is not the last, which the sort reads far better than a block to a row.
MAX_SHORT_COLUMN = 512
SHORT_THREADS = 128
# The most values of a medium row that fit a thread's registers.
MAX_MEDIUM_ITEMS = 8
# Slots for each value of a medium row: what it gets if they fit, and the least it can do with.
ROOMY_SLOTS, LEAST_SLOTS = 3, 2
# The share of a table that keys from earlier rows may take.
MAX_KEPT_LOAD = 1 / 8


@opframe.register_kernel("mode", backend="cuda", dtypes=ORDERED, replay=True)
def mode(
    ctx: opframe.CUDAContext, x: opframe.Tensor, axis: int, keepdim: bool
) -> tuple[opframe.Tensor, opframe.Tensor]:
    out, indices = ctx.output(0), ctx.output(1)
    rows, dtype, device = out.size, x.dtype, ctx.device
    if not rows:
        return out, indices
    _, length, inner = split_shape(x.shape, axis)
    arguments = x, out, indices, rows, length, inner

    if length <= (MAX_SHORT_ROW if inner == 1 else MAX_SHORT_COLUMN):
        items, lanes = split_short_row(length, dtype.itemsize, inner == 1)
        blocks = ceil_div(rows * lanes, SHORT_THREADS)
        ctx.launch(SHORT[dtype, items, lanes], blocks, SHORT_THREADS, *arguments)
        return out, indices

    limits = device.shared_memory_per_sm, device.shared_memory
    widths = table.widths_for(
        rows, length, inner, dtype.itemsize, device.sm_count, device.shared_memory
    )
    for width in widths:
        if plan := plan_medium_row(length, dtype.itemsize, width, *limits):
            threads, items, slots, shared, per_sm = plan
            blocks = min(ceil_div(rows, width), per_sm * device.sm_count)
            hashing = slots, int(slots * MAX_KEPT_LOAD), table.COUNT_SEED
            kernel = MEDIUM[dtype, items, width]
            ctx.launch(kernel, blocks, threads, *arguments, *hashing, shared=shared)
            return out, indices

    mode_of_long_rows(ctx, x, out, indices, length, inner, widths[0])
    return out, indices


@functools.cache
def split_short_row(length: int, itemsize: int, is_last_axis: bool) -> tuple[int, int]:
    """Values to a thread and threads to a row."""
    padded = max(2, 1 << (length - 1).bit_length())
    # Sorting within a thread is cheapest, but along the last axis it spreads each of a warp's loads
    # over more cache lines. Otherwise the limit is the registers.
    if is_last_axis:
        items = min(padded, 8 if padded <= 32 else 16)
    else:
        items = min(padded, 16 if itemsize == 8 else 32)
    lanes = padded // items
    return (items * 3 // 4 if length <= padded * 3 // 4 and items > 2 else items), lanes


@functools.lru_cache(maxsize=256)
def plan_medium_row(
    length: int, itemsize: int, width: int, per_sm: int, per_block: int
) -> tuple[int, int, int, int, int] | None:
    """Threads, values to each, slots, shared bytes and blocks to an SM; None if it cannot fit."""
    sm_warps = table.MAX_THREADS // 32
    blocks = sm_warps // ceil_div(length * width, 32 * MAX_MEDIUM_ITEMS)
    if not blocks:
        return None
    # Warps that would be left over on the SM take a share of the values.
    items = ceil_div(length * width, sm_warps // blocks * 32)
    threads = ceil_div(length * width, 32 * items) * 32
    # A roomier table is worth less than a full SM.
    values = threads // width * items
    slots = table.most_slots(table.block_memory(per_sm, blocks, width) // width, itemsize)
    slots = max(LEAST_SLOTS * values, min(ROOMY_SLOTS * values, slots))
    slots = min(ceil_div(slots, 32) * 32, table.most_slots(per_block // width, itemsize))
    if slots < LEAST_SLOTS * length:
        return None
    shared = width * table.table_bytes(slots, itemsize)
    by_memory = per_sm // (shared + width * table.RESERVED_SHARED + table.SYSTEM_SHARED)
    return threads, items, slots, shared, max(1, min(blocks, by_memory))


opframe.register_kernel("mode_grad", backend="cuda", dtypes=ORDERED, replay=True)(mode_grad)

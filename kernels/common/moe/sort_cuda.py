"""The stable counting sort of tokens by expert, on the GPU."""

import math
import struct

import opframe

from .rules import IDS, INT32_MAX

COUNT_TILES = opframe.CudaKernel("sort_few.cu", "count_tiles", IDS, IDS)
PLACE_TILES = opframe.CudaKernel("sort_few.cu", "place_tiles", IDS, IDS)
COUNT_SEGMENTS = opframe.CudaKernel("sort_many.cu", "count_segments", IDS, IDS)
SCAN_COLUMNS = opframe.CudaKernel("sort_many.cu", "scan_columns")
SCAN_EXPERTS = opframe.CudaKernel("sort_many.cu", "scan_experts", IDS, IDS)
PLACE_SEGMENTS = opframe.CudaKernel("sort_many.cu", "place_segments", IDS, IDS)
SORT = struct.Struct("14q")  # struct Sort, in sort.cuh

# The block of sort_few.cu, which gives each expert a thread.
WARPS = 32
THREADS = 32 * WARPS
# Left for the kernel's static shared memory.
STATIC_SHARED_BYTES = 256
# Up to this many ids, every block counts them all in less time than a second launch takes.
MAX_ONE_LAUNCH = 1 << 16
# The most that sort_many.cu's table may take.
MAX_TABLE_BYTES = 63 << 20
# A warp places one token in about the time that the grid takes for this many table entries.
ENTRIES_PER_TOKEN = 512
# A warp of sort_many.cu takes this many tokens in one step.
MIN_SEGMENT = 256
# Registers allow about this many of them at once.
PLACING_WARPS_PER_SM = 20


def sort(
    ctx: opframe.CUDAContext,
    ids: opframe.Tensor,
    experts: int,
    bad_id: str,
    *,
    capacity: int | None = None,
    limits: opframe.Tensor | None = None,
    cum_count: opframe.Tensor | None = None,
    bad_size: str = "",
    counts: opframe.Tensor | None = None,
    offsets: opframe.Tensor | None = None,
    order: opframe.Tensor | None = None,
    slots: opframe.Tensor | None = None,
    kept_ids: opframe.Tensor | None = None,
) -> None:
    """Fills the outputs that are given, as `sort_cpu.sort` does."""
    n = ids.size
    order_size = 0 if order is None else order.size
    sizes = cum_count if limits is None else limits
    types = ids.dtype, (ids if sizes is None else sizes).dtype
    arguments = SORT.pack(
        ids.ptr,
        n,
        experts,
        n if capacity is None else min(capacity, n),
        0 if limits is None else limits.ptr,
        0 if cum_count is None else cum_count.ptr,
        0 if counts is None else counts.ptr,
        0 if offsets is None else offsets.ptr,
        0 if order is None else order.ptr,
        order_size,
        0 if slots is None else slots.ptr,
        0 if kept_ids is None else kept_ids.ptr,
        ctx.verdict(bad_id, wait=False),
        ctx.verdict(bad_size, wait=False) if bad_size else 0,
    )
    device = ctx.device
    shared = 4 * ((WARPS + 2) * experts + 1)
    fits = shared + STATIC_SHARED_BYTES <= device.shared_memory
    if fits and experts <= THREADS and n <= INT32_MAX:
        tiles = min(max(n, order_size) // THREADS + 1, device.sm_count)
        segment = 32 * -(-n // (tiles * THREADS))
        table = None
        if n > MAX_ONE_LAUNCH and experts:
            table = ctx.empty((tiles * experts,), "int32")
            ctx.launch(COUNT_TILES[types], tiles, THREADS, arguments, segment, table)
        ctx.launch(PLACE_TILES[types], tiles, THREADS, arguments, segment, table, shared=shared)
        return

    rows = _table_rows(n, max(experts, 1), PLACING_WARPS_PER_SM * device.sm_count)
    segment = MIN_SEGMENT * -(-n // (rows * MIN_SEGMENT))
    table = ctx.zeros(((rows + 1) * experts + 1,), "int64")
    helpers = max(1, ctx.blocks(n, 2048, per_sm=16) // rows)
    ctx.launch(COUNT_SEGMENTS[types], (rows, helpers), 256, arguments, segment, table)
    bands = min(-(-rows // 8), 32)
    ctx.launch(SCAN_COLUMNS[()], -(-experts // 32), 32 * bands, table, rows, experts)
    ctx.launch(SCAN_EXPERTS[types], 1, THREADS, arguments, table.ptr + 8 * rows * experts)
    warps = max(rows, ctx.blocks(order_size, 1024, per_sm=32))
    ctx.launch(PLACE_SEGMENTS[types], warps, 32, arguments, segment, table, rows)


def _table_rows(n: int, experts: int, resident_warps: int) -> int:
    """More rows shorten each warp's walk and enlarge the table: this balances the two."""
    balanced = math.isqrt(ENTRIES_PER_TOKEN * n // experts)
    affordable = MAX_TABLE_BYTES // (8 * experts) - 1
    return max(1, min(balanced, affordable, resident_warps, -(-n // MIN_SEGMENT)))

"""The stable sort of tokens by expert, on the GPU."""

import struct

import opframe

from ...sort.cuda import MAX_L2_SHARE, WORDS, word_for
from ..cuda_ids import integers
from ..rules import number_dtype
from .cuda_many import TYPES, sort_many

COUNT_FEW = opframe.CudaKernel("sort_few.cu", "count_few", *TYPES, WORDS)
SCAN_COLUMNS = opframe.CudaKernel("sort_few.cu", "scan_columns", WORDS)
PLACE_FEW = opframe.CudaKernel("sort_few.cu", "place_few", *TYPES, WORDS)
SORT = struct.Struct("19q")  # struct Sort, in sort.cuh

# kThreads and kChunk, in chunk.cuh.
THREADS = 1024
CHUNK = 4096
# The shared memory that place_few takes besides its cursors.
FIXED_SHARED_BYTES = 33 << 10
# A block counts this many ids in less time than the host takes for a table and a second launch.
MAX_COUNTED = 1 << 16
# A block adds up a table of this many counts in less time than another launch takes.
MAX_UNSCANNED = 1 << 14
# With more experts a chunk has only a token or so for each, and `order` is written all over. Unless
# the L2 cache holds it, that costs more than a radix sort.
MAX_UNCACHED_EXPERTS = 3072
# With more, the table alone costs more than a radix sort.
MAX_TABLE_EXPERTS = 8192


def sort(
    ctx: opframe.CUDAContext,
    ids: opframe.Tensor,
    experts: int,
    bad_id: str,
    *,
    capacity: int | None = None,
    align: int = 1,
    limits: opframe.Tensor | None = None,
    cum_count: opframe.Tensor | None = None,
    bad_size: str = "",
    counts: opframe.Tensor | None = None,
    offsets: opframe.Tensor | None = None,
    order: opframe.Tensor | None = None,
    slots: opframe.Tensor | None = None,
    kept_ids: opframe.Tensor | None = None,
) -> None:
    """Fills the outputs that are given, as `cpu.sort` does.

    It takes `slots` or `kept_ids`, not both. With a capacity or limits, `order`, `slots` and
    `cum_count` need `offsets`, and `align` needs `counts` and `order` too.
    """
    n = ids.size
    order_size = 0 if order is None else order.size
    sizes = cum_count if limits is None else limits
    number = number_dtype(ids.dtype)
    types = number, ids.dtype != number
    arguments = SORT.pack(
        *integers(ids),
        n,
        experts,
        n if capacity is None or capacity > n else capacity,
        align,
        *integers(limits),
        *integers(cum_count),
        0 if counts is None else counts.ptr,
        0 if offsets is None else offsets.ptr,
        0 if order is None else order.ptr,
        order_size,
        0 if slots is None else slots.ptr,
        *integers(kept_ids),
        ctx.verdict(bad_id, wait=False),
        ctx.verdict(bad_size, wait=False) if bad_size else 0,
    )
    places = n + experts * (align - 1)
    word = word_for(places)
    row_bytes = ((experts | 31) + 1) * word.itemsize  # row_length, in sort_few.cu
    shared = (2 if align == 1 else 3) * row_bytes
    counted = n <= MAX_COUNTED or not experts
    fits = FIXED_SHARED_BYTES + shared <= ctx.device.shared_memory
    cached = n * number.itemsize <= MAX_L2_SHARE * ctx.device.l2_bytes
    most = MAX_TABLE_EXPERTS if cached else MAX_UNCACHED_EXPERTS
    if not fits or (experts > most and not counted):
        sort_many(
            ctx, types, arguments, ids, experts, places=places,
            limited=align > 1 or limits is not None or (capacity is not None and capacity < n),
            checks_sizes=sizes is not None, has_offsets=offsets is not None, order_size=order_size,
            answers=kept_ids if slots is None else slots,
        )  # fmt: skip
        return
    # Short tiles are sorted soonest, but each adds a row to the table.
    blocks = ctx.blocks(max(n, order_size, 1), THREADS if counted else CHUNK, per_sm=1)
    # A tile is whole warps of ids, so that loads stay aligned.
    tile = 32 * -(-n // (32 * blocks))
    variant, table = (*types, word), None
    scanned = not counted and blocks * experts > MAX_UNSCANNED
    if not counted:
        table = ctx.empty((blocks + 1, experts), word)
        ctx.launch(COUNT_FEW[variant], blocks, THREADS, arguments, tile, table, shared=row_bytes)
        if scanned:
            ctx.launch(
                SCAN_COLUMNS[word], experts, min(32 * -(-blocks // 32), THREADS), table, blocks
            )
    ctx.launch(PLACE_FEW[variant], blocks, THREADS, arguments, tile, table, scanned, shared=shared)

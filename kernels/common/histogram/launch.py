"""Chooses and launches the CUDA histogram of `bincount`, `number_count` and `histogram`."""

import itertools
import struct

import numpy as np

import opframe
from opframe import CUDAContext, Tensor

from ..cluster import cluster_blocks

# How a bin is accumulated: `enum Sum` in terms.cuh.
COUNT32, COUNT64, FLOAT, EXACT = SUMS = range(4)
# Bytes of a bin in shared memory and in the table, by way of summing.
PARTIAL_BYTES = (4, 4, 8, 16)
TOTAL_BYTES = (4, 8, 8, 16)
# The dtype of absent weights, and the one that tables are allocated in.
BYTE, WORD = np.dtype("uint8"), np.dtype("int64")
# `Reply` and the size of `Summary`, in largest.cuh.
REPLY, SUMMARY_WORDS = struct.Struct("PPqq"), 6
# Bins take shared memory in whole rows of this many: see scatter.cuh.
BANKS = 32

# Elements per thread in a grouped tile: as many as its registers and 48 KiB of shared memory hold.
COUNTED_ITEMS, WEIGHTED_ITEMS, WIDE_WEIGHTED_ITEMS = 16, 12, 8

# The kernels take ids of any integer type or bool, and any real weights. These show each width.
IDS = ("int32", "int64", "uint8", "int16", "uint32", "bool", "int32", "int64")
WEIGHTS = (BYTE, BYTE, "float16", "int8", "bfloat16", "uint64", "float32", "float64")
WEIGHT_SUMS = (COUNT32, COUNT64, FLOAT, EXACT, FLOAT, EXACT, EXACT, FLOAT)
WINDOW = opframe.CudaKernel("window.cu", "count_in_window", IDS, WEIGHTS, WEIGHT_SUMS)
BLOCK = opframe.CudaKernel("window.cu", "count_in_block", IDS[:4], WEIGHTS[:4], WEIGHT_SUMS[:4])
CLUSTER = opframe.CudaKernel("window.cu", "count_in_cluster", IDS[:4], WEIGHTS[:4], WEIGHT_SUMS[:4])
BYTES = opframe.CudaKernel("bytes.cu", "count_bytes", ("int8", "bool"))
CACHED = opframe.CudaKernel("cached.cu", "count_through_cache", IDS, WEIGHTS, WEIGHT_SUMS)
GROUP = opframe.CudaKernel(
    "buckets.cu",
    "group_by_bucket",
    IDS,
    WEIGHTS,
    [how >= FLOAT for how in WEIGHT_SUMS],
    (COUNTED_ITEMS, COUNTED_ITEMS, WEIGHTED_ITEMS, WIDE_WEIGHTED_ITEMS),
)
BUCKETS = opframe.CudaKernel("buckets.cu", "count_buckets", WEIGHTS, WEIGHT_SUMS)
FINISH = opframe.CudaKernel("finish.cu", "finish", ("int64", "int32", "float32", "float64"), SUMS)

THREADS = 1024
# A block reads this many elements in less time than the host takes to zero a table for more blocks.
MAX_SMALL_SHARE = 1 << 16
# Fewer elements than this are not worth a block's zeroing and merging of its bins.
ELEMENTS_PER_BLOCK = 1 << 13
# Room for the kernels' static shared memory.
RESERVED_SHARED = 512
# Each window reads x again, from the L2 cache. Past this many, grouping by bucket is quicker.
MAX_WINDOWS = 2
# Below this many elements, atomics on the table cost less than the launches that grouping adds.
MIN_GROUPED = 1 << 21
GROUP_THREADS, MAX_BUCKETS = 512, 1024
# Each pass reads x for one span of buckets. Past this many, atomics on the table are quicker.
MAX_PASSES = 4
# An id within its bucket has 16 bits.
MAX_BUCKET_BINS = 1 << 16
# Shared memory for the list of long parts, in buckets.cu.
LIST_BYTES = 1024
MAX_CACHE_SLOTS_LOG2 = 13


def window_bins(ctx: CUDAContext, how: int) -> int:
    """The most bins that one block can hold."""
    return (ctx.device.shared_memory - RESERVED_SHARED) // (PARTIAL_BYTES[how] * BANKS) * BANKS


def bucket_bins(ctx: CUDAContext, how: int) -> int:
    """The most bins that a bucket can have."""
    return min(window_bins(ctx, how) - LIST_BYTES // PARTIAL_BYTES[how], MAX_BUCKET_BINS)


def in_rows(bins: int) -> int:
    """The places that so many bins take in shared memory."""
    return -(-bins // BANKS) * BANKS


def count(
    ctx: CUDAContext,
    x: Tensor,
    weights: Tensor | None,
    exponents: Tensor | None,
    how: int,
    table: Tensor,
    bins: int,
    reply: bytes = b"",
    verdict: int | None = None,
    guess: bool = False,
    scratch_bytes: int | None = None,
) -> None:
    """Fill `table` with the sums of `weights`, or the counts, of the ids in [0, bins).

    x is not empty. `verdict` hears of any other id. With a `reply`, the host is sent the largest
    id, and the table is from `new_table`. With `guess`, `bins` is up to `window_bins`, and a large
    x is sampled first: a larger id is then sent, and nothing counted. Scratch is at most
    `scratch_bytes`, or the input's size.
    """
    n = x.size
    room = window_bins(ctx, how)
    variant = x.dtype, BYTE if weights is None else weights.dtype, how
    blocks = 1 if n <= ELEMENTS_PER_BLOCK else cluster_blocks(ctx)
    if n <= MAX_SMALL_SHARE * blocks and bins <= room:
        kernel = BLOCK if blocks == 1 else CLUSTER
        room = in_rows(bins if weights is None else min(room, max(bins, n // blocks // 4)))
        ctx.launch(
            kernel[variant], blocks, THREADS, x, weights, n, exponents, table, bins, reply,
            verdict, room, shared=PARTIAL_BYTES[how] * room,
        )  # fmt: skip
        return

    if not guess:
        ctx.zero(table)
    blocks = ctx.blocks(n, ELEMENTS_PER_BLOCK, 1)
    fewest = (n >> 31) + 1  # A block's own counts have 32 bits.
    if weights is None and x.dtype.itemsize == 1:
        ctx.launch(
            BYTES[x.dtype], max(blocks, fewest), THREADS, x, n, table, bins, reply, verdict, guess
        )
        return

    windows = -(-bins // room) or 1
    if windows == 1 or (windows <= MAX_WINDOWS and n > bins * blocks):
        window = -(-bins // windows)
        room = in_rows(window) if weights is None else room
        blocks = blocks // windows if blocks > fewest * windows else fewest
        ctx.launch(
            WINDOW[variant], blocks if windows == 1 else (blocks, windows), THREADS, x, weights, n,
            exponents, table, bins, reply, verdict, window, room, guess,
            shared=PARTIAL_BYTES[how] * room,
        )  # fmt: skip
        return

    widest = bucket_bins(ctx, how)
    passes = -(-bins // (MAX_BUCKETS * widest))
    if max(MIN_GROUPED, bins // 2) <= n and passes <= MAX_PASSES:
        span = -(-bins // passes)
        width = max(1 << widest.bit_length() - 1, -(-span // MAX_BUCKETS))
        # Grouping takes a little over two bytes an element. Only plain counts come with a limit.
        step = n if scratch_bytes is None else scratch_bytes * 3 // 8
        for start, first in itertools.product(range(0, n, step), range(0, bins, span)):
            count_by_bucket(
                ctx, x.ptr + start * x.dtype.itemsize, x.dtype, min(step, n - start), weights,
                exponents, how, table, bins, b"" if first else reply, verdict,
                range(first, min(first + span, bins), width),
            )  # fmt: skip
        return

    blocks = max(fewest, ctx.blocks(n, THREADS, per_sm=1))
    slot_bytes = PARTIAL_BYTES[how] + (8 if x.dtype.itemsize == 8 or x.dtype == "uint32" else 4)
    slots = min(room * PARTIAL_BYTES[how] // slot_bytes, max(n // blocks // 16, 32))
    slots_log2 = min(slots.bit_length() - 1, MAX_CACHE_SLOTS_LOG2)
    ctx.launch(
        CACHED[variant], blocks, THREADS, x, weights, n, exponents, table, bins, reply, verdict,
        slots_log2, shared=slot_bytes << slots_log2,
    )  # fmt: skip


def count_by_bucket(
    ctx: CUDAContext,
    x: int,
    dtype: np.dtype,
    n: int,
    weights: Tensor | None,
    exponents: Tensor | None,
    how: int,
    table: Tensor,
    bins: int,
    reply: bytes,
    verdict: int | None,
    span: range,
) -> None:
    """Add the n ids at address `x` to the table, for the bins of `span`, a bucket a step."""
    weight = BYTE if weights is None else weights.dtype
    element_bytes = 2 + (0 if weights is None else weight.itemsize)
    items = {2: COUNTED_ITEMS, 10: WIDE_WEIGHTED_ITEMS}.get(element_bytes, WEIGHTED_ITEMS)
    tile_size = items * GROUP_THREADS
    tiles, buckets = -(-n // tile_size), len(span)

    keys = ctx.empty(tiles * tile_size, "uint16")
    moved = None if weights is None else ctx.empty(tiles * tile_size, weight)
    starts = ctx.empty(tiles * (buckets + 1), "uint16")
    loads = ctx.zeros(buckets, "uint64")
    blocks = ctx.blocks(tiles, 1, per_sm=2)
    ctx.launch(
        GROUP[dtype, weight, weights is not None, items], blocks, GROUP_THREADS, x, weights, n,
        bins, reply, verdict, span.start, span.stop - span.start, span.step, buckets, keys, moved,
        starts, loads, shared=tile_size * element_bytes,
    )  # fmt: skip
    # A little over a multiprocessor's share, so that even buckets do not spill into a second wave.
    quota = min(max(n // ctx.device.sm_count * 9 // 8, tile_size), 1 << 28)
    room = bucket_bins(ctx, how) if how == FLOAT else in_rows(span.step)  # Busy bins take the rest.
    ctx.launch(
        BUCKETS[weight, how], buckets + n // quota, MAX_BUCKETS, keys, moved, starts, loads, n,
        tile_size, span.start, span.step, room, buckets, quota, exponents, table, bins,
        shared=PARTIAL_BYTES[how] * room,
    )  # fmt: skip


def new_table(ctx: CUDAContext, how: int, bins: int, list_size: int = 0) -> Tensor:
    """Room for the bins, a summary and its list. With COUNT64, its start can be the output."""
    return ctx.empty(bins * TOTAL_BYTES[how] // WORD.itemsize + SUMMARY_WORDS + list_size, WORD)


def finish(
    ctx: CUDAContext,
    out: Tensor,
    how: int,
    table: Tensor,
    bins: int,
    n: int,
    exponents: Tensor | None = None,
    overflow: int | None = None,
    size: int | None = None,
) -> None:
    """Write the table of n elements' sums to all of `out`, or to its first `size` bins."""
    size = out.size if size is None else size
    ctx.launch(
        FINISH[out.dtype, how], ctx.blocks(size, 256, per_sm=32), 256, out, size, table, bins,
        exponents, n, overflow,
    )  # fmt: skip

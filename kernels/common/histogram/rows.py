"""Counts or sums of weights in each row along an axis: the host's side of rows.cuh."""

import functools
import struct
from typing import NamedTuple

import opframe
from opframe import CUDAContext, Tensor

from .. import cursor
from ..dtypes import INT32_MAX
from . import launch
from .launch import COUNT64, EXACT, FLOAT
from .sums import count_into, is_exact_float

COUNT_IN_ROWS = opframe.CudaKernel(
    "rows.cu", "count_in_rows", ("uint8", "int32", "int64"), (launch.BYTE, "float16", "bool"),
    (COUNT64, FLOAT, EXACT), ("int64", "float32", "float64"),
)  # fmt: skip
FLATTEN = opframe.CudaKernel(
    "rows.cu", "flatten_ids", ("int16", "int64"), ("int32", "int64"), cursor.COORDINATES
)
CHECK_IDS = opframe.CudaKernel("rows.cu", "check_ids", ["int64"])
ROWS = struct.Struct("4q5I")

# Several blocks to a multiprocessor hide each other's zeroing and writing.
THREADS, BLOCKS_PER_SM = 256, 4
# A thread reads or writes about this many elements, if its row has that many for each.
PER_THREAD = 16
# Along the last axis, this many threads to a row write whole sectors of memory.
LEAST_LANES = 4
# Along an axis that is not the last, a block takes up to a warp of rows, and at least a few.
MOST_COLUMNS, LEAST_COLUMNS = 32, 4
# Each window reads its row again. Past this many times the row and its bins, it is quicker to make
# one histogram of all rows.
MAX_REREADS = 2
# Few ids for a large output are checked first, so that the host goes on while that is written. It
# pays if the writing takes longer than a launch, and the ids stay in the cache for it.
MIN_OVERLAPPED_BYTES, MAX_CHECKED_BYTES = 16 << 20, 16 << 20
# A block's counts have 32 bits.
MAX_PART = 1 << 30


class Layout(NamedTuple):
    blocks: int
    threads: int
    rows: bytes  # `Rows` in rows.cuh
    parts: int
    shared: int


def count_rows(
    ctx: CUDAContext,
    x: Tensor,
    weights: Tensor | None,
    how: int,
    shape: tuple[int, int, int],
    out: Tensor,
    message: str | None = None,
) -> Tensor:
    """As `count_into`, from x as (outer, length, inner) to `out` as (outer, bins, inner).

    With a `message`, an id outside the bins is an error in the data.
    """
    outer, length, inner = shape
    if not x.size or outer * inner == 1:
        return count_into(ctx, x, weights, how, out, ctx.verdict(message) if message else None)
    bins = out.size // (outer * inner)
    layout = None if is_exact_float(weights, how) else layout_for_bins(ctx, shape, bins, how)
    few_ids = x.nbytes <= min(MAX_CHECKED_BYTES, out.nbytes // 2)
    early = bool(message and layout) and few_ids and out.nbytes >= MIN_OVERLAPPED_BYTES
    verdict = ctx.verdict(message, early=early) if message else None
    if layout is None:
        flat = ctx.empty(x.size, "int32" if out.size <= INT32_MAX else "int64")
        kernel = FLATTEN[x.dtype, flat.dtype, cursor.coordinates(x.size)]
        blocks = cursor.blocks_for(ctx, flat)
        ctx.launch(kernel, blocks, cursor.THREADS, x, flat, x.size, length, inner, bins, verdict)
        return count_into(ctx, flat, weights, how, out)

    if early:
        blocks = ctx.blocks(x.nbytes, THREADS * 64)
        ctx.launch(CHECK_IDS[x.dtype], blocks, THREADS, x, x.size, bins, verdict)
    table = None
    if layout.parts > 1:
        table = out if how == COUNT64 else launch.new_table(ctx, how, out.size)
        ctx.zero(table)
    kernel = COUNT_IN_ROWS[
        x.dtype, launch.BYTE if weights is None else weights.dtype, how, out.dtype
    ]
    arguments = x, weights, layout.rows, out, table, verdict, early
    ctx.launch(kernel, layout.blocks, layout.threads, *arguments, shared=layout.shared)
    if table is not None and table is not out:
        launch.finish(ctx, out, how, table, out.size, x.size)
    return out


def layout_for_bins(
    ctx: CUDAContext, shape: tuple[int, int, int], bins: int, how: int
) -> Layout | None:
    """How to count in shared memory. None if there are no bins, or too many."""
    device = ctx.device
    most = device.shared_memory - launch.RESERVED_SHARED
    little = min(most, device.shared_memory_per_sm // (BLOCKS_PER_SM + 1))
    return fit_bins(shape, bins, launch.PARTIAL_BYTES[how], little, most, device.sm_count)


def layout_for_reading(
    ctx: CUDAContext, shape: tuple[int, int, int], whole: bool = False
) -> Layout:
    """For a kernel that keeps no bins. With `whole`, a row is never cut into parts."""
    group = group_for(shape, shape[1], THREADS)
    return lay_out(shape, 0, THREADS, group, 1, 0, 0 if whole else ctx.device.sm_count)


@functools.lru_cache(maxsize=256)
def fit_bins(
    shape: tuple[int, int, int], bins: int, bin_bytes: int, little: int, most: int, sms: int
) -> Layout | None:
    _, length, inner = shape
    if not 0 < bins <= INT32_MAX:
        return None
    # Small blocks first, while the rows that they read again are little beside the bins they write.
    for threads, memory, rereads in [
        (THREADS, little, bins),
        (launch.THREADS, most, MAX_REREADS * (length + bins)),
    ]:
        places = memory // bin_bytes
        fitting = max(places // pitch(bins), min(inner, LEAST_COLUMNS))
        group = min(group_for(shape, max(length, bins), threads), fitting)
        widest = bins if group * pitch(bins) <= places else launch.in_rows(places // group - 32)
        windows = -(-bins // widest)
        if (windows - 1) * length <= rereads:
            return lay_out(shape, bins, threads, group, windows, bin_bytes, sms)
    return None


def pitch(bins: int) -> int:
    """The places that one row's bins take in shared memory."""
    return (bins if bins < launch.BANKS else launch.in_rows(bins)) | 1


def group_for(shape: tuple[int, int, int], work: int, threads: int) -> int:
    """The rows that a block takes, if each has so many elements to read or write."""
    outer, _, inner = shape
    lanes = min(1 << ((work - 1) // PER_THREAD).bit_length(), threads)
    if inner == 1:
        lanes = max(lanes, min(LEAST_LANES, work // 2))
    return min(max(threads // lanes, min(inner, MOST_COLUMNS)), outer * inner)


def lay_out(
    shape: tuple[int, int, int],
    bins: int,
    threads: int,
    group: int,
    windows: int,
    bin_bytes: int,
    sms: int,
) -> Layout:
    """Cut rows into parts until blocks fill `sms` multiprocessors, or would have little to do."""
    outer, length, inner = shape
    width, blocks = -(-bins // windows), -(-outer * inner // group) * windows
    worthwhile = length // max(threads // group * PER_THREAD, 2 * width)
    wanted = sms * BLOCKS_PER_SM * THREADS // threads // blocks
    part_length = -(-length // max(min(wanted, worthwhile), 1))
    if sms:
        part_length = min(part_length, MAX_PART)
    parts = -(-length // part_length)
    rows = ROWS.pack(outer * inner, length, inner, bins, group, parts, part_length, windows, width)
    return Layout(blocks * parts, threads, rows, parts, group * pitch(width) * bin_bytes)

"""Many distinct values on the GPU: sort the keys, and write out their runs."""

from typing import Any

import opframe
from opframe import CUDAContext, Tensor

from ..common.compact.cuda import MARK_THREADS, TILE_THREADS, Marks, new_marks
from ..common.sort.cuda import (
    BITS,
    FLOAT,
    MAX_L2_SHARE,
    THREADS,
    WORDS,
    chunk_items,
    kind_of,
    window_bits,
    word_for,
)
from ..common.sort.cuda_leading import skippable_bits, sort_range
from .cuda_elements import HAS_NAN, Survey
from .cuda_outputs import indices, new_groups, new_inverse, trimmed, write_groups
from .groups import Groups, Wanted

MARK_RUNS = opframe.CudaKernel("runs.cu", "mark_runs", WORDS, (False, True))
WRITE_RUNS = opframe.CudaKernel("runs.cu", "write_runs", WORDS, WORDS, (False, True))
GROUP_IN_BLOCK = opframe.CudaKernel("short.cu", "group_in_block", WORDS)
STAGE_RANKS = opframe.CudaKernel("runs.cu", "stage_ranks", WORDS, WORDS)
WRITE_RANKS = opframe.CudaKernel("runs.cu", "write_ranks", WORDS)


def in_one_block(ctx: CUDAContext, x: Tensor, wanted: Wanted, box: Any) -> Groups:
    """For at most RUN elements."""
    n = x.size
    groups, outputs = new_groups(ctx, x, wanted, n, new_inverse(ctx, x, wanted), 0)
    threads = max(1 << (n - 1).bit_length(), 32)
    ctx.launch(GROUP_IN_BLOCK[BITS[x.dtype.itemsize]], 1, threads, x, n, outputs, box.ptr, box.key)
    return trimmed(ctx, groups, ctx.receive(box))  # A sync, for the size of the outputs.


def by_sorting(ctx: CUDAContext, x: Tensor, wanted: Wanted, found: Survey, box: Any) -> Groups:
    positions = wanted.firsts or wanted.inverse
    skipped = skippable_bits(ctx, x, x.size, found.low, found.high, box)
    items = sort_range(ctx, x, x.size, found.low, found.high, skipped, positions=positions)
    return from_items(ctx, x, wanted, items, found.low, found.totals.ptr, box)


def from_items(
    ctx: CUDAContext, x: Tensor, wanted: Wanted, items: Tensor, base: int, first_zero: int, box: Any
) -> Groups:
    """The groups of the sorted items of `x`, with keys less `base`. Keys alone need a survey."""
    positions, word, width = items.shape[1] == 2, items.dtype, x.dtype.itemsize
    nan = (1 << 8 * width) - 1 - base
    parted = positions and kind_of(x.dtype) >= FLOAT and nan >> 8 * word.itemsize == 0
    marks = new_marks(ctx, x.size, box)
    kernel = MARK_RUNS[word, positions]
    ctx.launch(kernel, marks.spans, MARK_THREADS, marks.packed, items, parted, nan * parted)
    inverse = new_inverse(ctx, x, wanted)
    staged = inverse is not None and inverse.nbytes > MAX_L2_SHARE * ctx.device.l2_bytes
    if staged:
        write_by_windows(ctx, marks, items, x.size, inverse)
    keys = ctx.receive(box)  # A sync, for the size of the outputs.
    if positions:
        box.words[HAS_NAN] = 0

    def write(outputs: bytes) -> None:
        kernel = WRITE_RUNS[BITS[width], word, positions]
        ctx.launch(kernel, marks.blocks, TILE_THREADS, marks.packed, items, base, x, outputs)

    groups = write_groups(ctx, x, wanted, keys, None if staged else inverse, first_zero, box, write)
    return groups._replace(inverse=inverse) if staged else groups


def write_by_windows(
    ctx: CUDAContext, marks: Marks, items: Tensor, n: int, inverse: Tensor | None
) -> None:
    place = word_for(n)
    staged, filled = ctx.empty((n, 2), place), ctx.zeros(THREADS, place)
    kernel, blocks = STAGE_RANKS[items.dtype, place], -(-n // chunk_items(place))
    ctx.launch(kernel, blocks, THREADS, marks.packed, items, window_bits(n), filled, staged)
    ctx.launch(WRITE_RANKS[place], -(-n // THREADS), THREADS, staged, n, indices(inverse))

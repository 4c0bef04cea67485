"""The stable merge sort of one short row, which takes at most three launches. It never syncs."""

import functools
import itertools

import opframe
from opframe import CUDAContext, Tensor

from .cuda import BITS, NARROW, WIDE, WORDS, kind_of

MAKE_RUNS = opframe.CudaKernel("merge.cu", "make_runs", WORDS)
MERGE_RUNS = opframe.CudaKernel("merge.cu", "merge_runs", WORDS)

RUN_BITS = 10  # as in merge.cuh
RUN = 1 << RUN_BITS
# An item searches in every run that it is merged with, so at most 2^5 are merged at once.
MAX_WAY_BITS = 5
# Longer rows are quicker by radix.
MAX_MERGED = 1 << 17


def sort_short(ctx: CUDAContext, x: Tensor, n: int) -> Tensor:
    """As `sort_rows` with positions, for the first `n` of `x`, in the result's first half."""
    word, steps = WIDE if x.dtype.itemsize == 8 else NARROW, merge_steps((n - 1).bit_length())
    # One allocation holds both halves between which the items move, and they end in the first.
    items, half = ctx.empty((2 * n, 2), word), 2 * n * word.itemsize
    source = items.ptr + len(steps) % 2 * half
    ctx.launch(MAKE_RUNS[BITS[x.dtype.itemsize]], -(-n // RUN), RUN, x, n, kind_of(x.dtype), source)
    for bits, way_bits in steps:
        target = 2 * items.ptr + half - source
        ctx.launch(MERGE_RUNS[word], -(-n // 32), 32 << way_bits, source, n, bits, target)
        source = target
    return items


@functools.cache
def merge_steps(end: int) -> tuple[tuple[int, int], ...]:
    """For each merge up to 2^end items, the logarithms of the runs' length and of their number."""
    count = -(-max(end - RUN_BITS, 0) // MAX_WAY_BITS)
    starts = [RUN_BITS + (end - RUN_BITS) * step // count for step in range(count)]
    return tuple((start, stop - start) for start, stop in itertools.pairwise([*starts, end]))

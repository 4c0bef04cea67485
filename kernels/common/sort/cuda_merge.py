"""The stable merge sort of one short row, which takes at most three launches. It never syncs."""

import opframe
from opframe import CUDAContext, Tensor

from .cuda import BITS, NARROW, WIDE, WORDS, kind_of

MAKE_RUNS = opframe.CudaKernel("merge.cu", "make_runs", WORDS)
MERGE_RUNS = opframe.CudaKernel("merge.cu", "merge_runs", WORDS)

# As in merge.cuh and merge.cu.
RUN_BITS, WAYS = 10, 8
RUN = 1 << RUN_BITS
# Small blocks spread a short row over the GPU.
THREADS = 128
# An item searches in every run that it is merged with, so at most this many are merged at once.
MAX_WAYS = 16
# Longer rows are quicker by radix.
MAX_MERGED = 1 << 17


def sort_short(ctx: CUDAContext, x: Tensor, n: int) -> Tensor:
    """As `sort_rows` with positions, for the first `n` of `x`."""
    word = WIDE if x.dtype.itemsize == 8 else NARROW
    items = ctx.empty((n, 2), word)
    ctx.launch(MAKE_RUNS[BITS[x.dtype.itemsize]], -(-n // RUN), RUN, x, n, kind_of(x.dtype), items)
    if n > RUN:
        spare, bits = ctx.empty((n, 2), word), RUN_BITS
        while n > 1 << bits:
            ways = MAX_WAYS if n <= MAX_WAYS << bits else WAYS
            ctx.launch(MERGE_RUNS[word], -(-n // THREADS), THREADS, items, n, bits, ways, spare)
            items, spare, bits = spare, items, bits + ways.bit_length() - 1
    return items

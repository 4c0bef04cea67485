"""The stable merge sort of one short row, which takes at most three launches. It never syncs."""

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
    """As `sort_rows` with positions, for the first `n` of `x`."""
    word = WIDE if x.dtype.itemsize == 8 else NARROW
    items = ctx.empty((n, 2), word)
    ctx.launch(MAKE_RUNS[BITS[x.dtype.itemsize]], -(-n // RUN), RUN, x, n, kind_of(x.dtype), items)
    if n > RUN:
        spare, bits, end = ctx.empty((n, 2), word), RUN_BITS, (n - 1).bit_length()
        while bits < end:
            step = end - bits if end - bits <= MAX_WAY_BITS else (end - bits + 1) // 2
            ctx.launch(MERGE_RUNS[word], -(-n // 32), 32 << step, items, n, bits, spare)
            items, spare, bits = spare, items, bits + step
    return items

"""The CUDA kernel of unique_consecutive."""

import numpy as np

import opframe

from ..common.axis import split, with_length
from ..common.compact.cuda import (
    COMPARED_AS,
    RUNS_AT_ONCE,
    WORDS,
    at_once,
    fits_at_once,
    mark_changes,
    mark_nonzero,
    write_runs,
)
from ..common.dtypes import FLOATS, ORDERED
from ..common.take.cuda import take
from .cuda_one_pass import in_one_pass, suits

COMPARE_SLICES = opframe.CudaKernel("compare_slices.cu", "compare_slices", (*WORDS, *FLOATS))
THREADS = 512


@opframe.register_kernel("unique_consecutive", backend="cuda", dtypes=ORDERED)
def unique_consecutive(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    dtype: np.dtype,
) -> tuple[opframe.Tensor, opframe.Tensor | None, opframe.Tensor | None]:
    box = ctx.mailbox("the shape of its output depends on x")
    _, length, inner = split(x.shape, axis)
    index = ctx.output(1) if return_inverse else None
    if not length:
        empty = ctx.output(0, with_length(x.shape, axis, 0))
        return empty, index, ctx.output(2, (0,)) if return_counts else None
    if axis is None or x.ndim == 1:
        if not return_counts and fits_at_once(ctx, length, x.dtype.itemsize):
            kernel = RUNS_AT_ONCE[COMPARED_AS[x.dtype], dtype]
            return at_once(ctx, kernel, box, (length,), x.dtype, x, index), index, None
        if suits(ctx, x) and (found := in_one_pass(ctx, box, x, index, return_counts, dtype)):
            return found
    flat = x.size == length
    if flat:
        marks = mark_changes(ctx, x, box)
    else:
        marks = mark_nonzero(ctx, compare_slices(ctx, x, length, inner), box)
    runs = ctx.receive(box)  # A sync, for the size of the outputs.
    out = ctx.output(0, with_length(x.shape, axis, runs))
    counts = ctx.output(2, (runs,)) if return_counts else None
    # Of slices, the pass finds the positions, and a gather then fetches them.
    firsts = out if flat else ctx.empty(runs, "int64")
    write_runs(ctx, marks, x if flat else None, firsts, index, counts)
    if not flat:
        take(ctx, x, firsts, out, length, runs, inner)
    return out, index, counts


def compare_slices(
    ctx: opframe.CUDAContext, x: opframe.Tensor, length: int, inner: int
) -> opframe.Tensor:
    """For each slice along the axis, whether it starts a run."""
    differs = ctx.zeros(length, "uint8")
    kernel = COMPARE_SLICES[COMPARED_AS[x.dtype]]
    blocks = ctx.blocks(x.size or 1, THREADS, per_sm=4)
    ctx.launch(kernel, blocks, THREADS, x, x.size, length, inner or 1, differs)
    return differs

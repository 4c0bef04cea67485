"""The CUDA kernel of histogram."""

from typing import Any

import opframe

from ..common.histogram import launch as integers
from ..common.histogram.sums import count_into
from .meta import DTYPES, INFINITE, bounds

SUMS = ("int64", "float64")
# The type of the bounds, beside each type of input: see `Binning` in binning.cuh.
BOUNDS = ("float64", "float64", "int64", "int64", "float64", "float64")
INPUTS = (*DTYPES, "int32", "int64")
FIND_EXTREMES = opframe.CudaKernel("extremes.cu", "find_extremes", DTYPES)
COUNT_IN_BINS = opframe.CudaKernel("histogram.cu", "count_in_bins", INPUTS, BOUNDS)
WRITE_BINS = opframe.CudaKernel("histogram.cu", "write_bins", INPUTS, BOUNDS)
ADD_UP_BINS = opframe.CudaKernel("density.cu", "add_up_bins", SUMS)
DIVIDE_BINS = opframe.CudaKernel("density.cu", "divide_bins", INPUTS, BOUNDS, SUMS)

THREADS = 1024
# Fewer elements than this are not worth a block's zeroing and merging of its bins.
PER_BLOCK = 1 << 13


@opframe.register_kernel("histogram", backend="cuda", dtypes=DTYPES, replay=True)
def histogram(
    ctx: opframe.CUDAContext,
    input: opframe.Tensor,
    weight: opframe.Tensor | None,
    bins: int,
    min: float,
    max: float,
    density: bool,
    deterministic: bool,
) -> opframe.Tensor:
    if not input.size:
        return ctx.output(zero=True)
    # No block may count 2^32 elements.
    blocks = ctx.blocks(input.size, PER_BLOCK, per_sm=1) + (input.size >> 31)
    low, high = bounds(input.dtype, min, max)
    found = find_extremes(ctx, input, blocks) if low == high else None
    binning = low, high, found, 0 if found is None else blocks, bins
    types = input.dtype, "int64" if isinstance(low, int) else "float64"

    out = ctx.output()
    table = ctx.empty(bins, SUMS[weight is not None]) if density else out
    if weight is None and bins <= integers.window_bins(ctx, integers.COUNT32):
        ctx.zero(table)
        kernel, shared = COUNT_IN_BINS[types], 4 * integers.in_rows(bins)
        ctx.launch(kernel, blocks, THREADS, input, input.size, *binning, table, shared=shared)
    else:
        ids = ctx.empty(input.size, "int32")
        ctx.launch(WRITE_BINS[types], blocks, THREADS, input, input.size, *binning, ids)
        weighted = integers.EXACT if deterministic else integers.FLOAT
        count_into(ctx, ids, weight, integers.COUNT64 if weight is None else weighted, table)
    if density:
        divide(ctx, types, table, binning, out)
    return out


def find_extremes(ctx: opframe.CUDAContext, x: opframe.Tensor, blocks: int) -> opframe.Tensor:
    found = ctx.empty(2 * blocks, "int64")
    infinite = ctx.verdict(INFINITE) if x.dtype.kind == "f" else None
    ctx.launch(FIND_EXTREMES[x.dtype], blocks, THREADS, x, x.size, found, infinite)
    return found


def divide(
    ctx: opframe.CUDAContext,
    types: tuple[Any, str],
    table: opframe.Tensor,
    binning: tuple[Any, ...],
    out: opframe.Tensor,
) -> None:
    blocks = ctx.blocks(out.size, THREADS, per_sm=1)
    totals = ctx.empty(blocks, "float64")
    ctx.launch(ADD_UP_BINS[table.dtype], blocks, THREADS, table, out.size, totals)
    ctx.launch(DIVIDE_BINS[(*types, table.dtype)], blocks, THREADS, table, totals, *binning, out)

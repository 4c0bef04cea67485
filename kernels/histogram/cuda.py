"""The CUDA kernel of histogram."""

from typing import Any

import opframe

from ..common.axis import split
from ..common.dtypes import ORDERED
from ..common.histogram import launch as integers
from ..common.histogram.sums import count_into
from .cuda_rows import histogram_of_rows
from .meta import INFINITE, bound_dtype, bounds, is_floating, value_dtype

SUMS = ("int64", "float64")
# Each kind of value, beside a type of bounds that it takes: see binning.cuh.
VALUES = ("float32", "float64", "int32", "int64", "uint64", "uint64")
BOUNDS = ("float64", "float64", "int64", "float64", "uint64", "float64")
FIND_EXTREMES = opframe.CudaKernel("extremes.cu", "find_extremes", ("bool", *VALUES[1:4]))
COUNT_IN_BINS = opframe.CudaKernel("histogram.cu", "count_in_bins", VALUES, BOUNDS)
WRITE_BINS = opframe.CudaKernel("histogram.cu", "write_bins", ("float16", *VALUES[1:]), BOUNDS)
ADD_UP_BINS = opframe.CudaKernel("density.cu", "add_up_bins", SUMS)
DIVIDE_BINS = opframe.CudaKernel("density.cu", "divide_bins", VALUES, BOUNDS, SUMS)

THREADS = 1024
# Fewer elements than this are not worth a block's zeroing and merging of its bins.
PER_BLOCK = 1 << 13


@opframe.register_kernel("histogram", backend="cuda", dtypes=ORDERED, replay=True)
def histogram(
    ctx: opframe.CUDAContext,
    input: opframe.Tensor,
    weight: opframe.Tensor | None,
    bins: int,
    min: float,
    max: float,
    density: bool,
    deterministic: bool,
    axis: int | None,
) -> opframe.Tensor:
    if not input.size:
        return ctx.output(zero=True)
    out, (low, high) = ctx.output(), bounds(input.dtype, min, max)
    table = ctx.empty(out.size, SUMS[weight is not None]) if density else out
    how = integers.EXACT if deterministic else integers.FLOAT
    if weight is None:
        how = integers.COUNT64
    if out.size > bins:
        shape = split(input.shape, axis)
        histogram_of_rows(ctx, input, weight, how, shape, (low, high), table, out)
        return out

    # No block may count 2^32 elements.
    blocks = ctx.blocks(input.size, PER_BLOCK, per_sm=1) + (input.size >> 31)
    found = find_extremes(ctx, input, blocks) if low == high else None
    binning = low, high, found, 0 if found is None else blocks, bins
    types = input.dtype, bound_dtype(input.dtype, low)
    if weight is None and bins <= integers.window_bins(ctx, integers.COUNT32):
        ctx.zero(table)
        kernel, shared = COUNT_IN_BINS[types], 4 * integers.in_rows(bins)
        ctx.launch(kernel, blocks, THREADS, input, input.size, *binning, table, shared=shared)
    else:
        ids = ctx.empty(input.size, "int32")
        ctx.launch(WRITE_BINS[types], blocks, THREADS, input, input.size, *binning, ids)
        count_into(ctx, ids, weight, how, table)
    if density:
        divide(ctx, (value_dtype(input.dtype), types[1]), table, binning, out)
    return out


def find_extremes(ctx: opframe.CUDAContext, x: opframe.Tensor, blocks: int) -> opframe.Tensor:
    found = ctx.empty(2 * blocks, "int64")
    infinite = ctx.verdict(INFINITE) if is_floating(x.dtype) else None
    ctx.launch(FIND_EXTREMES[x.dtype], blocks, THREADS, x, x.size, found, infinite)
    return found


def divide(
    ctx: opframe.CUDAContext,
    types: tuple[Any, Any],
    table: opframe.Tensor,
    binning: tuple[Any, ...],
    out: opframe.Tensor,
) -> None:
    blocks = ctx.blocks(out.size, THREADS, per_sm=1)
    totals = ctx.empty(blocks, "float64")
    ctx.launch(ADD_UP_BINS[table.dtype], blocks, THREADS, table, out.size, totals)
    ctx.launch(DIVIDE_BINS[(*types, table.dtype)], blocks, THREADS, table, totals, *binning, out)

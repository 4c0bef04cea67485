"""The CUDA kernel of histogram."""

from typing import Any

import opframe

from ..common.histogram import launch as integers
from .meta import DTYPES, INFINITE, bounds

SUMS = ("int64", "float64")
FIND_EXTREMES = opframe.CudaKernel("extremes.cu", "find_extremes", DTYPES)
COUNT_IN_BINS = opframe.CudaKernel("histogram.cu", "count_in_bins", DTYPES)
WRITE_BINS = opframe.CudaKernel("histogram.cu", "write_bins", DTYPES)
ADD_UP_BINS = opframe.CudaKernel("density.cu", "add_up_bins", SUMS)
DIVIDE_BINS = opframe.CudaKernel("density.cu", "divide_bins", DTYPES, SUMS)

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
) -> opframe.Tensor:
    if not input.size:
        return ctx.output(zero=True)
    # No block may count 2^32 elements.
    blocks = ctx.blocks(input.size, PER_BLOCK, per_sm=1) + (input.size >> 31)
    low, high = bounds(input.dtype, min, max)
    found = find_extremes(ctx, input, blocks) if low == high else None
    binning = low, high, found, 0 if found is None else blocks, bins

    out = ctx.output()
    sums = SUMS[weight is not None]
    table = out if out.dtype == sums else ctx.empty(bins, sums)
    if weight is None and bins <= integers.window_bins(ctx, integers.COUNT32):
        ctx.zero(table)
        kernel = COUNT_IN_BINS[input.dtype]
        ctx.launch(kernel, blocks, THREADS, input, input.size, *binning, table, shared=4 * bins)
    else:
        ids = ctx.empty(input.size, "int32")
        ctx.launch(WRITE_BINS[input.dtype], blocks, THREADS, input, input.size, *binning, ids)
        how = integers.COUNT64 if weight is None else integers.FLOAT
        integers.count(ctx, ids, weight, None, how, table, bins)
        if table is not out and not density:
            integers.finish(ctx, out, how, table, bins, ids.size)
    if density:
        divide(ctx, input, table, binning, out)
    return out


def find_extremes(ctx: opframe.CUDAContext, x: opframe.Tensor, blocks: int) -> opframe.Tensor:
    found = ctx.empty(2 * blocks, "int64")
    infinite = ctx.verdict(INFINITE) if x.dtype.kind == "f" else None
    ctx.launch(FIND_EXTREMES[x.dtype], blocks, THREADS, x, x.size, found, infinite)
    return found


def divide(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    table: opframe.Tensor,
    binning: tuple[Any, ...],
    out: opframe.Tensor,
) -> None:
    total = ctx.zeros(1, "float64")
    blocks = ctx.blocks(out.size, THREADS, per_sm=1)
    ctx.launch(ADD_UP_BINS[table.dtype], blocks, THREADS, table, out.size, total)
    ctx.launch(DIVIDE_BINS[x.dtype, table.dtype], blocks, THREADS, table, total, *binning, out)

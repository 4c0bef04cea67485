"""histogram along an axis, on CUDA: the steps of cuda.py, a row at a time."""

from typing import Any

import opframe
from opframe import CUDAContext, Tensor

from ..common.histogram.launch import COUNT64
from ..common.histogram.rows import count_rows, layout_for_bins, layout_for_reading
from .meta import INFINITE, bound_dtype, is_floating, value_dtype

FIND_EXTREMES = opframe.CudaKernel("rows.cu", "find_row_extremes", ("float16", "uint64"))
COUNT_IN_BINS = opframe.CudaKernel("rows.cu", "count_in_row_bins", ["float64"], ["float64"])
WRITE_BINS = opframe.CudaKernel("rows.cu", "write_row_bins", ["uint32"], ["int64"])
DIVIDE_BINS = opframe.CudaKernel("rows.cu", "divide_row_bins", ["float32"], ["float64"], ["int64"])
# `Extremes` in binning.cuh, at its largest.
EXTREMES_BYTES = 16


def histogram_of_rows(
    ctx: CUDAContext,
    x: Tensor,
    weight: Tensor | None,
    how: int,
    shape: tuple[int, int, int],
    bounds: tuple[Any, Any],
    table: Tensor,
    out: Tensor,
) -> None:
    """Count into `table`. If that is not `out`, its density goes there."""
    outer, _, inner = shape
    rows, reading = outer * inner, layout_for_reading(ctx, shape)
    bins, bound = out.size // rows, bound_dtype(x.dtype, bounds[0])
    found, parts = None, 0
    if bounds[0] == bounds[1]:
        found, parts = ctx.empty(2 * rows * reading.parts, "int64"), reading.parts
        infinite = ctx.verdict(INFINITE) if is_floating(x.dtype) else None
        ctx.launch(
            FIND_EXTREMES[x.dtype], reading.blocks, reading.threads, x, reading.rows, found,
            infinite, shared=reading.threads * EXTREMES_BYTES,
        )  # fmt: skip
    binning = *bounds, found, parts, bins

    if how == COUNT64 and (layout := layout_for_bins(ctx, shape, bins, how)):
        if layout.parts > 1:
            ctx.zero(table)
        ctx.launch(
            COUNT_IN_BINS[x.dtype, bound], layout.blocks, layout.threads, x, layout.rows, *binning,
            table, shared=layout.shared,
        )  # fmt: skip
    else:
        ids, kernel = ctx.empty(x.size, "int32"), WRITE_BINS[x.dtype, bound]
        ctx.launch(kernel, reading.blocks, reading.threads, x, reading.rows, *binning, ids)
        count_rows(ctx, ids, weight, how, shape, table)

    if table is not out:
        whole = layout_for_reading(ctx, (outer, bins, inner), whole=True)
        ctx.launch(
            DIVIDE_BINS[value_dtype(x.dtype), bound, table.dtype], whole.blocks, whole.threads,
            table, whole.rows, *binning, out, shared=whole.threads * 8,
        )  # fmt: skip

"""Counts or sums of weights, from ids to an output of a known size."""

import opframe
from opframe import CUDAContext, Tensor

from ..dtypes import FLOATS
from .launch import COUNT64, EXACT, FLOAT, IDS, count, finish, new_table

FIND_RANGE = opframe.CudaKernel("scale.cu", "find_range", FLOATS)
FIND_BIN_TOPS = opframe.CudaKernel("scale.cu", "find_bin_tops", IDS[:4], FLOATS)


def count_into(
    ctx: CUDAContext,
    x: Tensor,
    weights: Tensor | None,
    how: int,
    out: Tensor,
    verdict: int | None = None,
) -> Tensor:
    """Count into an output whose size is known."""
    bins = out.size
    if not x.size:
        ctx.zero(out)
    elif how == COUNT64 or (how == FLOAT and out.dtype.itemsize == 8):
        count(ctx, x, weights, None, how, out, bins, verdict=verdict)
    else:
        exponents, table = find_exponents(ctx, x, weights, how, bins), new_table(ctx, how, bins)
        count(ctx, x, weights, exponents, how, table, bins, verdict=verdict)
        finish(ctx, out, how, table, bins, x.size, exponents)
    return out


def is_exact_float(weights: Tensor | None, how: int) -> bool:
    return how == EXACT and weights is not None and weights.dtype.kind not in "biu"


def find_exponents(
    ctx: CUDAContext,
    x: Tensor,
    weights: Tensor | None,
    how: int,
    bins: int,
    earlier: Tensor | None = None,
) -> Tensor | None:
    """What exact sums of floats need to know. An `earlier` result saves a pass over the weights."""
    if weights is None or not is_exact_float(weights, how):
        return None
    exponents = ctx.zeros(2 + bins, "uint32")
    blocks = ctx.blocks(x.size, 4096, per_sm=4)
    if earlier is None:
        ctx.launch(FIND_RANGE[weights.dtype], blocks, 512, weights, x.size, exponents)
    kernel = FIND_BIN_TOPS[x.dtype, weights.dtype]
    ctx.launch(kernel, blocks, 512, x, weights, x.size, earlier or exponents, exponents, bins)
    return exponents

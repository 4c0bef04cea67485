"""A weight's gradient is that of its bin."""

import numpy as np

import opframe
from opframe import half

from ..common.axis import split
from ..common.counting import GRAIN
from ..common.loops import loop
from .meta import PAST_GRADIENT


def bincount_grad(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    weights: opframe.Tensor,
    out_grad: opframe.Tensor,
    axis: int | None,
) -> opframe.Tensor:
    result = ctx.output()
    if x.size:
        (_, length, inner), bins = split(x.shape, axis), split(out_grad.shape, axis)[1]
        ids = x.data.ravel()
        arrays = ids, out_grad.data.ravel(), half.view(result.data.ravel())
        bad = max(ctx.parallel_for(gather_bins, x.size, *arrays, length, inner, bins, grain=GRAIN))
        if bad >= 0:
            ctx.report(PAST_GRADIENT, int(ids[bad]), bins)
    return result


@loop
def gather_bins(
    start: int,
    stop: int,
    x: np.ndarray,
    out_grad: np.ndarray,
    result: np.ndarray,
    length: int,
    inner: int,
    bins: int,
) -> int:
    """Give the position of an id that is outside the bins, or -1."""
    bad, slab_size = -1, length * inner
    for slab in range(start // slab_size, (stop - 1) // slab_size + 1):
        first = max(start, slab * slab_size)
        origin, column = slab * bins * inner, first % inner
        for i in range(first, min(stop, (slab + 1) * slab_size)):
            value = np.int64(half.load(x, i))
            if np.uint64(value) < np.uint64(bins):
                half.store(result, i, half.load(out_grad, origin + value * inner + column))
            else:
                half.store(result, i, np.float32(0))
                bad = i
            column = column + 1 if column + 1 < inner else 0
    return bad

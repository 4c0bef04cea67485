import numpy as np

import opframe

from ..common.loops import loop
from ..mode.cpu_keys import BITS, INFINITY
from ..mode.meta import split_shape
from .meta import BAD_INDEX

# Gradients that are worth waking a thread for: each may miss the cache.
GRAIN = 1 << 14


@opframe.register_kernel("mode_grad", backend="cpu", dtypes=list(INFINITY))
def mode_grad(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    indices: opframe.Tensor,
    out_grad: opframe.Tensor,
    axis: int,
    keepdim: bool,
) -> opframe.Tensor:
    x_grad = ctx.output(zero=True)
    if not x_grad.size:
        return x_grad
    shape, bits = split_shape(x.shape, axis), BITS[x.dtype.itemsize]
    positions, gradients = indices.data.ravel(), out_grad.data.ravel().view(bits)
    target = x_grad.data.reshape(shape).view(bits)
    for bad in ctx.parallel_for(scatter, indices.size, positions, gradients, target, grain=GRAIN):
        if bad:
            ctx.report(BAD_INDEX, bad, shape[1])
    return x_grad


@loop
def scatter(
    start: int, stop: int, indices: np.ndarray, out_grad: np.ndarray, x_grad: np.ndarray
) -> int:
    """Give an index that is out of range, or 0 if there is none."""
    _, length, inner = x_grad.shape
    slab, column, bad = start // inner, start % inner, 0
    for row in range(start, stop):
        index = indices[row]
        if 0 <= index < length:
            x_grad[slab, index, column] = out_grad[row]
        elif not bad:
            bad = index
        column += 1
        if column == inner:
            slab, column = slab + 1, 0
    return bad

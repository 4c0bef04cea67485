"""Zeros and a scatter. A slab is the part of `x_grad` under one index of the axes before `axis`."""

import numpy as np

import opframe
from opframe import half

from ..common.keys import BITS
from ..common.loops import loop
from .meta import BAD_INDEX, split_shape

# Slabs up to this size are zeroed just before their gradients land, while in the L1 cache.
CACHED_BYTES = 1 << 14
# What is worth waking a thread for: gradients that each may miss the cache, or bytes in slabs.
GRAIN = 1 << 14
GRAIN_BYTES = 1 << 20


def mode_grad(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    indices: opframe.Tensor,
    out_grad: opframe.Tensor,
    axis: int,
    keepdim: bool,
) -> opframe.Tensor:
    if not x.size:
        return ctx.output()
    outer, length, inner = split_shape(x.shape, axis)
    bits = BITS[x.dtype.itemsize]
    slab_bytes = length * inner * bits.itemsize
    x_grad = ctx.output(zero=slab_bytes > CACHED_BYTES)
    arrays = indices.data.ravel(), out_grad.data.ravel().view(bits), x_grad.data.ravel().view(bits)
    if slab_bytes > CACHED_BYTES:
        found = ctx.parallel_for(scatter, outer * inner, *arrays, length, inner, grain=GRAIN)
    else:
        grain = GRAIN_BYTES // slab_bytes
        found = ctx.parallel_for(fill_slabs, outer, *arrays, length, inner, grain=grain)
    for bad in filter(None, found):
        ctx.report(BAD_INDEX, bad, length)
    return x_grad


@loop
def fill_slabs(
    start: int,
    stop: int,
    indices: np.ndarray,
    out_grad: np.ndarray,
    x_grad: np.ndarray,
    length: int,
    inner: int,
) -> int:
    step, bad = CACHED_BYTES // (length * inner * x_grad.itemsize), 0
    for first in range(start, stop, step):
        begin, end = first * inner, min(first + step, stop) * inner
        for i in range(begin * length, end * length):
            half.store(x_grad, i, 0)
        bad = scatter(begin, end, indices, out_grad, x_grad, length, inner) or bad
    return bad


@loop
def scatter(
    start: int,
    stop: int,
    indices: np.ndarray,
    out_grad: np.ndarray,
    x_grad: np.ndarray,
    length: int,
    inner: int,
) -> int:
    """Give an index that is out of range, or 0 if there is none."""
    slab, column, bad = start // inner * length * inner, start % inner, 0
    for row in range(start, stop):
        index = half.load(indices, row)
        if 0 <= index < length:
            half.store(x_grad, slab + index * inner + column, half.load(out_grad, row))
        else:
            bad = index
        column += 1
        if column == inner:
            slab, column = slab + length * inner, 0
    return bad

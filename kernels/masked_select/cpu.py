"""The CPU kernels of masked_select and its gradient."""

import math

import numpy as np

import opframe
from opframe import half
from opframe.half import load, store

from ..common import simd
from ..common.compact.cpu import (
    CHUNK,
    LIST_SIZE,
    MIN_BYTES_PER_THREAD,
    axes_of,
    for_chunks,
    list_marked,
    mark_nonzero,
    to_offsets,
)
from ..common.dtypes import INEXACT, MOVABLE, PARTS
from ..common.keys import BITS
from ..common.loops import loop
from .meta import BAD_COUNT, whole_shape


def moved(tensor: opframe.Tensor) -> np.ndarray:
    """Flat, and in one dtype for each width."""
    flat = tensor.data.reshape(-1)
    return flat if flat.dtype.kind == "c" else flat.view(BITS[flat.itemsize])


@opframe.register_kernel("masked_select", backend="cpu", dtypes=MOVABLE)
def masked_select(
    ctx: opframe.CPUContext, x: opframe.Tensor, mask: opframe.Tensor
) -> opframe.Tensor:
    shape = whole_shape(x.shape, mask.shape)
    marks = mark_nonzero(ctx, mask.data, shape)
    out = ctx.output(0, (marks.total,))
    if marks.total:
        arrays = moved(x), axes_of(x.shape, shape), moved(out)
        for_chunks(ctx, write_selected, marks, 2 * x.dtype.itemsize, *arrays)
    return out


@opframe.register_kernel("masked_select_grad", backend="cpu", dtypes=INEXACT)
def masked_select_grad(
    ctx: opframe.CPUContext, x: opframe.Tensor, mask: opframe.Tensor, out_grad: opframe.Tensor
) -> opframe.Tensor:
    shape = whole_shape(x.shape, mask.shape)
    marks = mark_nonzero(ctx, mask.data, shape)
    if marks.total != out_grad.size:
        ctx.report(BAD_COUNT, marks.total, out_grad.size)
    x_grad, chunks = ctx.output(), len(marks.starts) - 1
    if math.prod(shape) == x.size:
        arrays = marks.words, marks.starts, moved(out_grad), moved(x_grad)
        grain = MIN_BYTES_PER_THREAD // (CHUNK * x.dtype.itemsize)
        ctx.parallel_for(put_back, chunks, *arrays, grain=grain)
        return x_grad
    part = PARTS.get(x.dtype.name, x.dtype)
    grads, results = (half.view(t.data.reshape(-1).view(part)) for t in (out_grad, x_grad))
    sums, width = np.zeros(len(results)), 2 if x.dtype.kind == "c" else 1
    sum_copies(marks.words, marks.starts, grads, width, axes_of(x.shape, shape), sums, results)
    return x_grad


@loop
def write_selected(
    start: int,
    stop: int,
    words: np.ndarray,
    starts: np.ndarray,
    x: np.ndarray,
    axes: np.ndarray,
    out: np.ndarray,
) -> None:
    places, spare = simd.scratch(starts, LIST_SIZE), simd.scratch(starts, CHUNK)
    for chunk in range(start, stop):
        first, count = starts[chunk], starts[chunk + 1] - starts[chunk]
        if count == CHUNK and len(axes) == 1 and axes[0, 1] == 1:
            for k in range(CHUNK):
                store(out, first + k, load(x, chunk * CHUNK + k))
        elif count:
            list_marked(words, chunk, places)
            to_offsets(places, count, axes, spare)
            for k in range(count):
                store(out, first + k, load(x, load(places, k)))


@loop
def put_back(
    start: int, stop: int, words: np.ndarray, starts: np.ndarray, grads: np.ndarray, out: np.ndarray
) -> None:
    places = simd.scratch(starts, LIST_SIZE)
    for chunk in range(start, stop):
        for i in range(chunk * CHUNK, min((chunk + 1) * CHUNK, len(out))):
            store(out, i, 0)
        first = starts[chunk]
        for k in range(min(list_marked(words, chunk, places), len(grads) - first)):
            store(out, load(places, k), load(grads, first + k))


@loop
def sum_copies(
    words: np.ndarray,
    starts: np.ndarray,
    grads: np.ndarray,
    width: int,
    axes: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    """An element is `width` numbers. One thread adds them, so that their order is fixed."""
    places, spare = simd.scratch(starts, LIST_SIZE), simd.scratch(starts, CHUNK)
    for chunk in range(len(starts) - 1):
        first = starts[chunk]
        count = min(list_marked(words, chunk, places), len(grads) // width - first)
        to_offsets(places, count, axes, spare)
        for part in range(width):
            for k in range(count):
                i = load(places, k) * width + part
                store(sums, i, load(sums, i) + load(grads, (first + k) * width + part))
    for i in range(len(out)):
        store(out, i, load(sums, i))

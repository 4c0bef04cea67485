"""The CPU kernel of nonzero."""

import numpy as np

import opframe
from opframe.half import load, store

from ..common import simd
from ..common.compact.cpu import LIST_SIZE, for_chunks, list_marked, mark_nonzero, quotient
from ..common.dtypes import MOVABLE
from ..common.loops import loop
from .meta import positions_shape


@opframe.register_kernel("nonzero", backend="cpu", dtypes=MOVABLE)
def nonzero(
    ctx: opframe.CPUContext, x: opframe.Tensor, as_tuple: bool, length: int | None
) -> opframe.Tensor:
    marks = mark_nonzero(ctx, x.data)
    rows = marks.total if length is None else length
    out = ctx.output(0, positions_shape(x.ndim, as_tuple, rows))
    if marks.total and out.size:
        shape = np.array(x.shape or (1,), np.int64)
        steps = (1, rows) if as_tuple else (len(shape), 1)
        arguments = shape, out.data.reshape(-1), rows, *steps
        for_chunks(ctx, write_positions, marks, 8 * len(shape), *arguments)
    if rows > marks.total:
        (out.data.T if as_tuple else out.data)[marks.total :] = -1
    return out


@loop
def write_positions(
    start: int,
    stop: int,
    words: np.ndarray,
    starts: np.ndarray,
    shape: np.ndarray,
    out: np.ndarray,
    rows: int,
    row_step: int,
    axis_step: int,
) -> None:
    places = simd.scratch(starts, LIST_SIZE)
    for chunk in range(start, stop):
        count = min(starts[chunk + 1], rows) - starts[chunk]
        if count <= 0:
            continue
        list_marked(words, chunk, places)
        first = starts[chunk] * row_step
        for axis in range(len(shape) - 1, 0, -1):
            length, inverse, column = shape[axis], 1 / shape[axis], first + axis * axis_step
            for k in range(count):
                above = quotient(load(places, k), inverse)
                store(out, column + k * row_step, load(places, k) - above * length)
                store(places, k, above)
        if row_step == 1:  # A loop that knows it is vectorised.
            for k in range(count):
                store(out, first + k, load(places, k))
        else:
            for k in range(count):
                store(out, first + k * row_step, load(places, k))

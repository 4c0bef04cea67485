"""The CPU kernel of unique_consecutive."""

import numpy as np

import opframe
from opframe.half import load, store

from ..common.axis import split, with_length
from ..common.compact.cpu import Marks, comparable, mark_changes, mark_nonzero, write_runs
from ..common.dtypes import ORDERED
from ..common.loops import loop
from ..common.take.cpu import GRAIN, take

# A thread reads at least this many adjacent elements, or its fetches would overlap its neighbours'.
MIN_STRETCH = 512


@opframe.register_kernel("unique_consecutive", backend="cpu", dtypes=ORDERED)
def unique_consecutive(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    dtype: np.dtype,
) -> tuple[opframe.Tensor, opframe.Tensor | None, opframe.Tensor | None]:
    outer, length, inner = split(x.shape, axis)
    flat = outer == inner == 1
    marks = mark_changes(ctx, x.data) if flat else mark_slices(ctx, x, outer, length, inner)
    out = ctx.output(0, with_length(x.shape, axis, marks.total))
    index = ctx.output(1) if return_inverse else None
    counts = ctx.output(2, (marks.total,)) if return_counts else None
    firsts = out if flat else ctx.empty(marks.total, "int64")
    write_runs(ctx, marks, x if flat else None, firsts, index, counts)
    if not flat:
        take(ctx, x, firsts, out, length, marks.total, inner)
    return out, index, counts


def mark_slices(
    ctx: opframe.CPUContext, x: opframe.Tensor, outer: int, length: int, inner: int
) -> Marks:
    starts = ctx.zeros(length, "uint8").data
    if x.size:
        slices = max(-(-GRAIN // (outer * inner)), -(-MIN_STRETCH // inner))
        ctx.parallel_for(mark_range, length, comparable(x.data), starts, inner, grain=slices)
    starts[:1] = 1
    return mark_nonzero(ctx, starts)


def mark_range(start: int, stop: int, x: np.ndarray, starts: np.ndarray, inner: int) -> None:
    """Marks that are written many times are kept off other threads' cache lines meanwhile."""
    start, length = max(start, 1), len(starts)
    if len(x) == length * inner:
        mark_runs(start, x, starts[start:stop], length, inner)
    else:
        marks = np.zeros(stop - start, np.uint8)
        mark_runs(start, x, marks, length, inner)
        starts[start:stop] = marks


@loop
def mark_runs(start: int, x: np.ndarray, marks: np.ndarray, length: int, inner: int) -> None:
    """Sets marks[row] if slice `start + row` differs from the one before."""
    for base in range(start * inner, len(x), length * inner):
        if inner == 1:
            for row in range(len(marks)):
                differs = load(x, base + row) != load(x, base + row - 1)
                store(marks, row, load(marks, row) | differs)
            continue
        for row in range(len(marks)):
            differs = False
            for i in range(base + row * inner, base + (row + 1) * inner):
                differs |= load(x, i) != load(x, i - inner)
            store(marks, row, load(marks, row) | differs)

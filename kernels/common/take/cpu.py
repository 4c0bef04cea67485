"""Gather along an axis on the CPU."""

import numpy as np

import opframe
from opframe.half import load, store

from ..loops import loop

# Elements that take a thread long enough to be worth waking it.
GRAIN = 1 << 17


def as_bits(tensor: opframe.Tensor) -> np.ndarray:
    """The elements as flat unsigned integers, so that one loop serves all dtypes of a width."""
    return tensor.data.reshape(-1).view(f"u{min(tensor.dtype.itemsize, 8)}")


def in_words(tensor: opframe.Tensor, elements: int) -> int:
    """How many of those so many elements are: a complex128 is two."""
    return elements * -(-tensor.dtype.itemsize // 8)


def take(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    index: opframe.Tensor | None,
    out: opframe.Tensor,
    length: int,
    rows: int,
    inner: int,
) -> None:
    """Fill `out`, as (outer, rows, inner), from `x`, as (outer, length, inner).

    `index` is int64 and in range. None stands for all zeros, when `length` is 1.
    """
    if out.size:
        arrays = as_bits(x), None if index is None else index.data, as_bits(out)
        grain = -(-GRAIN // inner)
        sizes = length, rows, in_words(x, inner)
        ctx.parallel_for(take_rows, out.size // inner, *arrays, *sizes, grain=grain)


@loop
def take_rows(
    start: int,
    stop: int,
    x: np.ndarray,
    index: np.ndarray | None,
    out: np.ndarray,
    length: int,
    rows: int,
    inner: int,
) -> None:
    outer, row = divmod(start, rows)
    for target in range(start, stop):
        source = outer if index is None else outer * length + load(index, row)
        if inner == 1:
            store(out, target, load(x, source))
        else:
            for column in range(inner):
                store(out, target * inner + column, load(x, source * inner + column))
        row += 1
        if row == rows:
            outer, row = outer + 1, 0

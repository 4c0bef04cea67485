"""What the `axis` of a selecting op means: the shape of the result, and where the rows lie.

A 0-d array counts as one row of one value.
"""

import functools
import math
from typing import Any

import numpy as np

from . import Rows

Shape = tuple[Any, ...]
Axis = int | tuple[int, ...] | None

INDEX = np.dtype(np.int64)
BAD_INDEX = "indices holds {0}, outside [0, {1})"


def axes_of(shape: Shape, axis: Axis) -> list[int]:
    """The axes that a row spans, ascending. None stands for all."""
    if axis is None:
        return list(range(len(shape)))
    given, rank = list(axis) if isinstance(axis, (tuple, list)) else [axis], len(shape) or 1
    if not given:
        raise ValueError("axis must name at least one axis, or be None for all, got []")
    for one in given:
        if not -rank <= one < rank:
            raise ValueError(f"axis must be in [{-rank}, {rank}) for x of shape {shape}, got {one}")
    axes = sorted({one % rank for one in given})
    if len(axes) < len(given):
        raise ValueError(f"axis must not name an axis twice, got {given} for x of shape {shape}")
    return axes if shape else []


def or_last(axis: int | None) -> int:
    return -1 if axis is None else axis


def row_length(shape: Shape, axis: Axis) -> Any:
    return math.prod([shape[one] for one in axes_of(shape, axis)])


def reduced_shape(shape: Shape, axis: Axis, keepdim: bool) -> Shape:
    axes = axes_of(shape, axis)
    if keepdim:
        return tuple(1 if one in axes else size for one, size in enumerate(shape))
    return tuple(size for one, size in enumerate(shape) if one not in axes)


def number_dtype(dtype: np.dtype) -> np.dtype:
    """The dtype of a value that may lie between two of `dtype`."""
    return np.dtype(np.float64 if dtype.kind in "biu" or dtype.itemsize == 8 else np.float32)


@functools.lru_cache(256)
def rows_of(shape: Shape, axis: Axis) -> tuple[Rows, tuple[int, ...] | None]:
    """The rows, and the order that the axes must first be put in if a row's are not adjacent.

    The kept axes stay in their order and the last axis stays last, so the copy moves whole runs.
    """
    axes = axes_of(shape, axis)
    end = max((one + 1 for one in axes if shape[one] != 1), default=len(shape))
    before = [one for one in range(end) if one not in axes]
    order = (*before, *(one for one in axes if one < end), *range(end, len(shape)))
    rows = Rows(
        math.prod([shape[one] for one in before]),
        math.prod([shape[one] for one in axes]),
        math.prod(shape[end:]),
    )
    moved = [one for one in order if shape[one] != 1]
    return rows, None if moved == sorted(moved) else order

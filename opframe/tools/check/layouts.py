"""Ways for arrays to lie in memory, and an arena that shows any stray write to them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.convert import to_tensor
from ...core.library import held_as
from ...core.memory import contiguous_strides
from ...dispatch.guard import view

# Each array's space starts on a multiple of this, and at least this much poison surrounds it.
MARGIN = 256


def row_major(array: np.ndarray) -> list[int]:
    return [step * array.itemsize for step in contiguous_strides(array.shape)]


def reversed_axes(array: np.ndarray) -> list[int]:
    return [-stride for stride in row_major(array)]


def stepped(array: np.ndarray) -> list[int]:
    """Every other element, of rows that are longer than they need be."""
    shape = (*array.shape[:-1], array.shape[-1] + 1) if array.ndim else ()
    return [2 * step * array.itemsize for step in contiguous_strides(shape)]


def column_major(array: np.ndarray) -> list[int]:
    return row_major(array.T)[::-1]


def broadcast(array: np.ndarray) -> list[int]:
    """No step along the first axis, if the array does not vary along it."""
    strides = row_major(array)
    if array.ndim and array.tobytes() == array[:1].tobytes() * len(array):
        strides[0] = 0
    return strides


class Layout(NamedTuple):
    # An array's strides in bytes, and how far it starts from an aligned address.
    strides: Callable[[np.ndarray], list[int]] = row_major
    shift: Callable[[np.ndarray], int] = lambda array: 0


LAYOUTS = {
    "contiguous": Layout(),
    "one element off alignment": Layout(shift=lambda array: array.itemsize),
    "one byte off alignment": Layout(shift=lambda array: 1),
    "reversed": Layout(reversed_axes),
    "stepped": Layout(stepped),
    "in Fortran order": Layout(column_major),
    "broadcast": Layout(broadcast),
}


class Arena:
    """Copies of some arrays, each in its layout, in one block of a backend's memory."""

    def __init__(
        self, arrays: Sequence[np.ndarray], layouts: Sequence[str], backend: str, poison: int
    ) -> None:
        self.geometries: list[Any] = []
        self.ends = []
        end = MARGIN
        for array, name in zip(arrays, layouts, strict=True):
            strides = LAYOUTS[name].strides(array)
            reach = [max(n - 1, 0) * stride for n, stride in zip(array.shape, strides, strict=True)]
            start = end + LAYOUTS[name].shift(array)
            first = start - sum(step for step in reach if step < 0)
            self.geometries.append((array.shape, array.dtype, first, tuple(strides)))
            end = start + sum(map(abs, reach)) + array.itemsize
            end += -end % MARGIN + MARGIN
            self.ends.append(end - MARGIN // 2)
        self.expected = np.full(end, poison, np.uint8)
        for array, geometry in zip(arrays, self.geometries, strict=True):
            view(self.expected, *geometry)[...] = array
        self.memory = to_tensor(self.expected.copy(), place=backend)
        views = (view(self.memory.data, *geometry) for geometry in self.geometries)
        self.arrays = [
            ours if ours.dtype == array.dtype else held_as(ours, array.dtype)  # CuPy has no float8.
            for ours, array in zip(views, arrays, strict=True)
        ]

    def damaged(self, writable: Sequence[int]) -> int | None:
        """The number of an array that has changed, or that has a changed byte beside it.

        The elements of the `writable` arrays may change.
        """
        now = self.memory.numpy()
        for number in writable:
            geometry = self.geometries[number]
            view(self.expected, *geometry)[...] = view(now, *geometry)
        changed = now != self.expected
        if not changed.any():
            return None
        return int(np.searchsorted(self.ends[:-1], changed.argmax(), side="right"))

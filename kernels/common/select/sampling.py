"""Inputs for the samples of the selecting ops."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise

from . import INTERPOLATIONS
from .axes import row_length

SPECIAL = [np.nan, -np.nan, -np.inf, -0.0, 0.0, 1.5, 1.5, -2, 7, np.inf]


def values(shape: tuple[int, ...], dtype: np.dtype, rng: np.random.Generator) -> np.ndarray:
    """Numbers with many ties or with few. Integers may span their whole range."""
    if dtype.kind in "iu" and rng.integers(2):
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    spread = 1 if dtype.kind == "b" else int(rng.choice([3, 100, 30_000]))
    return rng.integers(-spread, spread, shape).astype(dtype)


def rows(
    dtype: np.dtype, rng: np.random.Generator, several_axes: bool = False
) -> Iterator[tuple[np.ndarray, Any, int]]:
    """Arrays, each with an axis and the length of its rows."""

    def size(most: int, least: int = 2) -> int:
        return int(rng.integers(least, most + 1))

    # Short rows stay within a few lengths, as the GPU has a kernel for each few.
    shapes: list[tuple[tuple[int, ...], Any]] = [
        ((size(6), size(8, 5)), -1),
        ((size(3), size(24, 17), size(5)), 1),
        ((size(3), size(1500, 65)), 1),
        ((size(20_000),), None),
        ((), 0),
        ((0, size(5)), 1),
    ]
    if several_axes:
        shapes.append(((3, size(3), size(8, 6), 2), [2, 0]))
    for shape, axis in shapes:
        yield values(shape, dtype, rng), axis, row_length(shape, axis)
    if dtype.kind not in "biu":
        yield rng.choice(np.array(SPECIAL).astype(dtype), (size(12), 5)), 1, 5


def medians(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    first = int(rng.integers(2))
    for number, (x, axis, _) in enumerate(rows(dtype, rng, several_axes=True), first):
        mode = ("avg", "min")[number % 2]
        yield {"x": x, "axis": axis, "keepdim": bool(rng.integers(2)), "mode": mode}
    yield {"x": np.zeros((3, 0), dtype), "axis": 1, "keepdim": False, "mode": "avg"}


def quantiles(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for number, (x, axis, _) in enumerate(rows(dtype, rng, several_axes=True)):
        yield {
            "x": x,
            "q": rng.random() if number % 3 == 2 else [*rng.random(2).tolist(), 1.0, 0.5, 0.0],
            "axis": axis,
            "keepdim": bool(rng.integers(2)),
            "interpolation": INTERPOLATIONS[rng.integers(5) * (number % 2)],
        }


def bad_index(dtype: np.dtype, shape: tuple[int, ...], **attrs: Any) -> MustRaise:
    """A backward call on one row of three, whose results have `shape`."""
    arrays = {
        "x": np.ones(3, dtype),
        "indices": np.full(shape, 3),
        "out_grad": np.ones(shape, dtype),
    }
    return MustRaise(arrays | attrs, match="indices holds 3")


def gradient_like(out: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.asarray(rng.normal(0, 100, out.shape)).astype(out.dtype)

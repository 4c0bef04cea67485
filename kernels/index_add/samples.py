from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise

from ..common.axis import with_length


def numbers(shape: tuple[int, ...], dtype: np.dtype, rng: np.random.Generator) -> np.ndarray:
    """Their sums are exact in any order."""
    whole = rng.integers(-200, 200, (2, *shape))
    if dtype.kind in "biu":
        return (whole[0] > 190 if dtype.kind == "b" else whole[0]).astype(dtype)
    return ((whole[0] + 1j * whole[1] if dtype.kind == "c" else whole[0]) / 16).astype(dtype)


def index_add(dtype: np.dtype, rng: np.random.Generator) -> Iterator[Any]:
    yield from calls(dtype, rng)
    if dtype == np.float32:
        call = {"x": np.ones((3, 2), dtype), "value": np.ones((2, 2), dtype), "axis": 0}
        yield MustRaise(call | {"index": np.array([0, -4])}, match="got -4")


def calls(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    """Each method is compiled for each dtype, so only float32 has them all."""
    slots, width, rows = (int(size) for size in rng.integers(1, [20, 6, 300]))
    cases = [
        ((slots,), 0, 40_000 + rows, 1),
        ((slots, 8 * width), 0, rows, -3),
        ((3, slots, 1 + width), -2, rows % 7, 2 if dtype.kind in "biu" else 0.5),
        ((slots + 3000, 64), 0, rows % 50 + 1, 1),
    ]
    if dtype != np.float32:
        cases = [cases[rng.integers(len(cases))]]
    for shape, axis, length, alpha in cases:
        yield {
            "x": numbers(shape, dtype, rng),
            "index": rng.integers(-shape[axis], shape[axis], length),
            "value": numbers(with_length(shape, axis, length), dtype, rng),
            "axis": axis,
            "alpha": alpha,
        }


def index_add_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for call in calls(dtype, rng):
        call["out_grad"] = call.pop("x")
        yield call

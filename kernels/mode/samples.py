from collections.abc import Iterator
from typing import Any

import numpy as np

from .meta import reduced_shape, split_shape


def mode(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    def call(shape: tuple[int, ...], axis: int) -> dict[str, Any]:
        spread = int(rng.choice([2, 10, 300, 30_000]))
        x = rng.integers(-spread, spread, shape).astype(dtype)
        return {"x": x, "axis": axis, "keepdim": bool(rng.integers(2))}

    def size(most: int) -> int:
        return int(rng.integers(1, most + 1))

    yield call((size(6), size(12)), -1)
    yield call((size(3), size(40), size(5)), 1)
    yield call((size(4), size(1500)), 1)
    yield call((size(600), size(9)), 0)
    yield call((size(40_000),), 0)
    yield call((), -1)
    yield call((0, size(5)), -1)
    if dtype.kind not in "biu":
        values = np.array([np.nan, np.nan, -np.inf, -0.0, 0.0, 1.5, np.inf], dtype)
        yield {"x": rng.choice(values, (size(20), size(50)))}


def mode_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    a, b, c = (int(size) for size in rng.integers(1, [9, 70, 12]))
    for shape, axis in [((a, b), -1), ((a, b, c), 1), ((b, 8 * a), 0), ((), 0), ((0, b), 1)]:
        keepdim = bool(rng.integers(2))
        reduced = reduced_shape(shape, axis, keepdim)
        yield {
            "x": np.zeros(shape, dtype),
            "indices": rng.integers(0, split_shape(shape, axis)[1], reduced),
            "out_grad": np.asarray(rng.integers(-99, 99, reduced)).astype(dtype),
            "axis": axis,
            "keepdim": keepdim,
        }

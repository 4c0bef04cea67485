from collections.abc import Iterator
from typing import Any

import numpy as np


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
    if dtype.kind != "i":
        values = np.array([np.nan, np.nan, -np.inf, -0.0, 0.0, 1.5, np.inf], dtype)
        yield {"x": rng.choice(values, (size(20), size(50)))}

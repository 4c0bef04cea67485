"""Valid calls of histogram, for `opframe check`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise


def histogram(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any] | MustRaise]:
    rows, bins = (int(size) for size in rng.integers(1, [400, 200]))
    x = rng.normal(0, 30, (rows, 7)).round(1)
    x = (x > 0 if dtype.kind == "b" else abs(x) if dtype.kind == "u" else x).astype(dtype)
    weight = rng.integers(1, 9, x.shape).astype(dtype if dtype.itemsize == 8 else "float32")
    yield {"input": x, "bins": bins}
    yield {"input": x, "bins": bins, "min": -20.5, "max": float(rng.integers(1, 60))}
    yield {"input": x, "weight": weight, "bins": bins, "min": 0.0, "max": 50.0}
    yield {"input": x, "weight": weight, "bins": bins, "deterministic": True}
    yield {"input": x, "weight": weight if rng.integers(2) else None, "density": True}
    yield {"input": np.full(rows, x[0, 0]), "bins": bins}
    yield {"input": x[:0], "bins": bins}
    yield {"input": x[:9], "bins": bins, "axis": int(rng.integers(-2, 2)), "density": True}
    yield {"input": x, "weight": np.float32(weight), "bins": bins, "max": 50.0, "axis": 0}
    if dtype.kind not in "biu":
        yield MustRaise({"input": np.array([1, np.inf], dtype)}, match="infinity")

from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise

from ..common.axis import with_length
from ..common.dtypes import ORDERED
from ..common.ids import ID_LIMITS


def bincount(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any] | MustRaise]:
    bins = min(int(2 ** rng.uniform(0, 17)), ID_LIMITS[dtype])
    x = rng.integers(0, bins, int(2 ** rng.uniform(0, 14))).astype(dtype)
    # Small whole numbers add up exactly, in any order.
    weights = rng.integers(-100, 100, x.size).astype(str(rng.choice(ORDERED)))
    yield {"x": x}
    yield {"x": x, "length": bins}
    yield {"x": x, "weights": weights, "minlength": int(rng.integers(2 * bins))}
    yield {"x": x, "weights": weights, "length": bins + 1, "deterministic": True}
    yield {"x": x[:0], "weights": weights[:0], "minlength": int(rng.integers(4))}
    rows = rng.integers(0, min(bins, 90), rng.integers(1, [5, 200, 5])).astype(dtype)
    yield {"x": rows, "axis": int(rng.integers(-3, 3))}
    terms = np.resize(weights, rows.shape) if dtype.itemsize == 8 else None
    yield {"x": rows, "weights": terms, "length": 90, "axis": 1}
    yield {"x": rows[:, :0], "minlength": 2, "axis": int(rng.integers(3))}
    yield MustRaise({"x": np.ones_like(x), "length": 1}, match="got (1|True)")
    yield MustRaise({"x": np.ones_like(rows), "length": 1, "axis": 1}, match="got (1|True)")


def bincount_grad(
    dtype: np.dtype, rng: np.random.Generator
) -> Iterator[dict[str, Any] | MustRaise]:
    a, b, c, bins = (int(size) for size in rng.integers(1, [5, 300, 9, 100]))
    wide = np.promote_types(dtype, np.float32)
    for shape, axis in [((a * b,), None), ((a, b), -1), ((a, b, c), 1), ((0,), None)]:
        out_grad = rng.normal(size=with_length(shape, axis, bins))
        yield {
            "x": rng.integers(0, bins, shape),
            "weights": np.zeros(shape, dtype),
            "out_grad": out_grad.astype(wide),
            "axis": axis,
        }
    past = {"x": np.array([0, 1]), "weights": np.zeros(2, dtype), "out_grad": np.zeros(1, wide)}
    yield MustRaise(past, match="got 1")

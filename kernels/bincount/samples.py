from collections.abc import Iterator
from typing import Any

import numpy as np

WEIGHTS = ["float16", "bfloat16", "float32", "float64", "int32", "int64"]


def bincount(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    bins = int(2 ** rng.uniform(0, 17))
    x = rng.integers(0, bins, int(2 ** rng.uniform(0, 14))).astype(dtype)
    # Small whole numbers add up exactly, in any order.
    weights = rng.integers(-100, 100, x.size).astype(str(rng.choice(WEIGHTS)))
    yield {"x": x}
    yield {"x": x, "length": bins}
    yield {"x": x, "weights": weights, "minlength": int(rng.integers(2 * bins))}
    yield {"x": x, "weights": weights, "length": bins + 1, "deterministic": True}
    yield {"x": x[:0], "weights": weights[:0], "minlength": int(rng.integers(4))}

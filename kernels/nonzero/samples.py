"""Valid calls of nonzero, for `opframe check`."""

from collections.abc import Iterator
from typing import Any

import numpy as np


def nonzero(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    a, b, c = (int(size) for size in rng.integers(1, [4, 60, 9]))
    values = {"b": [0, 1], "i": [0, 0, 1, -128], "u": [0, 0, 1, 128], "c": [0, -0.0, 1j, np.nan]}
    pool = np.array(values.get(dtype.kind, [0.0, -0.0, -1.0, np.nan])).astype(dtype)
    cases = [
        ((17_000 + b,), None),
        ((a, b, c), None),
        ((b, c), b * c),
        ((9 * b,), a),
        ((0, c), None),
    ]
    for shape, length in [*cases, ((), None), ((0,), a)]:
        yield {"x": np.asarray(rng.choice(pool, shape)), "length": length}
    yield {"x": rng.choice(pool, (a, b, c)), "as_tuple": True}
    yield {"x": rng.choice(pool, (b, c)), "as_tuple": True, "length": b * c}

"""Valid calls of unique, for `opframe check`."""

from collections.abc import Iterator
from typing import Any

import numpy as np


def unique(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    a, b, c = (int(size) for size in rng.integers(1, [4, 60, 5]))
    values = [0, 1, -1, 77] if dtype.kind in "biu" else [0.0, -0.0, 1.0, -np.inf, np.nan]
    cases = [((a, 20 * b), None), ((b,), 0), ((a, b, c), 1), ((b, c), 0), ((a, b), -1), ((0, c), 0)]
    for number, (shape, axis) in enumerate(cases):
        yield {
            "x": rng.choice(values, shape).astype(dtype),
            "return_index": number != 4,
            "return_inverse": number != 1,
            "return_counts": number != 3,
            "axis": axis,
            "dtype": "int32" if number == 2 else "int64",
            "sorted": number not in (1, 3),
        }

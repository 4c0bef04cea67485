"""Valid calls of unique_consecutive, for `opframe check`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..common.axis import split


def unique_consecutive(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    a, b, c = (int(size) for size in rng.integers(1, [4, 60, 5]))
    values = [0, 1, -1] if dtype.kind in "biu" else [0.0, -0.0, 1.0, np.inf, np.nan]
    cases = [((a, 20 * b), None), ((b,), 0), ((a, b, c), 1), ((b, c), 0), ((a, b), -1), ((0, c), 0)]
    for number, (shape, axis) in enumerate(cases):
        repeats = rng.integers(1, 5, split(shape, axis)[1])
        yield {
            "x": np.repeat(rng.choice(values, shape), repeats, axis).astype(dtype),
            "return_inverse": number != 1,
            "return_counts": number != 3,
            "axis": axis,
            "dtype": "int32" if number == 2 else "int64",
        }

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..mode.meta import reduced_shape, split_shape


def mode_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    a, b, c = (int(size) for size in rng.integers(1, [9, 70, 12]))
    for shape, axis in [((a, b), -1), ((a, b, c), 1), ((b, 8 * a), 0), ((), 0), ((0, b), 1)]:
        keepdim = bool(rng.integers(2))
        reduced = reduced_shape(shape, axis, keepdim)
        yield {
            "x": np.zeros(shape, dtype),
            "indices": rng.integers(0, split_shape(shape, axis)[1], reduced),
            "out_grad": np.asarray(rng.normal(0, 100, reduced)).astype(dtype),
            "axis": axis,
            "keepdim": keepdim,
        }

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..common.segments.pools import POOLS
from . import reference


def segment_pool(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    rows, width = (int(size) for size in rng.integers(1, [300, 6]))
    shapes = [(9 * rows,), (rows, 4 * width), (rows % 9, width, 3), (rows, width), (0, width)]
    for shape, pooltype in zip(shapes, (*POOLS, "SUM"), strict=True):
        # No two values are close, so that a maximum has a gradient; their sums are exact.
        x = rng.permutation(np.prod(shape)).reshape(shape) - np.prod(shape) // 2
        yield {
            "x": (x if dtype.kind == "i" else x / 256).astype(dtype),
            "segment_ids": np.sort(rng.integers(0, rng.integers(1, 2 * rows), shape[0])),
            "pooltype": pooltype,
        }


def segment_pool_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for call in segment_pool(dtype, rng):
        out = reference.segment_pool(**call)
        yield call | {"out": out, "out_grad": rng.normal(size=out.shape).astype(dtype)}

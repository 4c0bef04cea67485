from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise

from ..common.segments.pools import POOLS
from . import reference


def segment_pool(dtype: np.dtype, rng: np.random.Generator) -> Iterator[Any]:
    yield from calls(dtype, rng)
    if dtype == np.float32:
        call = {"x": np.ones((3, 2), dtype), "segment_ids": np.array([0, 2, 1])}
        yield MustRaise(call, match="1 is out of place")
        yield MustRaise(call | {"num_segments": 2, "sorted": False}, match="got 2")


def calls(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    """Each pooltype and method is compiled for each dtype, so only float32 has them all."""
    rows, width = (int(size) for size in rng.integers(1, [300, 6]))
    shapes = [(9 * rows,), (rows, 4 * width), (rows % 9, width, 3), (rows, width), (0, width)]
    cases = list(zip(shapes, (*POOLS, "SUM"), strict=True))
    if dtype != np.float32:
        some = cases[rng.integers(len(POOLS))]
        cases = [some] if dtype.kind in "biu" else [cases[0], some]  # A sum is smooth.
    for shape, pooltype in cases:
        ids = np.sort(rng.integers(0, rng.integers(1, 2 * rows), shape[0]))
        yield {"x": distinct(shape, dtype, rng), "segment_ids": ids, "pooltype": pooltype}
    if dtype != np.float32:
        return
    yield {
        "x": distinct((rows, width), dtype, rng),
        "segment_ids": np.sort(rng.integers(0, rows, rows)),
        "pooltype": "SUM",
        "num_segments": rows + 2,
    }
    for shape, num_segments in ((40_000,), None), ((rows, 4 * width), 40), ((9, 9), 3000):
        yield {
            "x": distinct(shape, dtype, rng),
            "segment_ids": rng.integers(0, 37, shape[0]),
            "pooltype": str(rng.choice(POOLS)),
            "num_segments": num_segments,
            "sorted": False,
        }


def distinct(shape: tuple[int, ...], dtype: np.dtype, rng: np.random.Generator) -> np.ndarray:
    """No two floats are close, so that a maximum has a gradient; their sums are exact."""
    x = rng.permutation(np.prod(shape)).reshape(shape) - np.prod(shape) // 2
    return (x > 0 if dtype.kind == "b" else x if dtype.kind in "iu" else x / 256).astype(dtype)


def segment_pool_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for call in calls(dtype, rng):
        num_segments, call = call.pop("num_segments", None), {"sorted": True} | call
        out = reference.segment_pool(**call, num_segments=num_segments)
        yield call | {"out": out, "out_grad": rng.normal(size=out.shape).astype(dtype)}

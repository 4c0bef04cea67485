from collections.abc import Iterator
from typing import Any

import numpy as np

from ..common.select import sampling
from . import reference


def topk(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for x, axis, length in sampling.rows(dtype, rng):
        k = int(rng.integers(1, min(length, rng.choice([8, 100, length])) + 1))
        yield {"x": x, "k": k, "axis": axis, "largest": bool(rng.integers(2)), "sorted": True}
    yield {"x": np.ones((2, 3), dtype), "k": 0, "axis": None, "largest": True, "sorted": True}


def topk_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[Any]:
    for call in topk(dtype, rng):
        out, indices = reference.topk(**call)
        shared = {name: call[name] for name in ("x", "k", "axis")}
        yield shared | {"indices": indices, "out_grad": sampling.gradient_like(out, rng)}
    yield sampling.bad_index(dtype, (1,), k=1)

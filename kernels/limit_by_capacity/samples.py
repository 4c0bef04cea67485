from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise


def limit_by_capacity(dtype: np.dtype, rng: np.random.Generator) -> Iterator[Any]:
    for workers, experts in [(1, 1), (3, 0), rng.integers(1, [20, 600]).tolist()]:
        yield {
            "expert_count": rng.integers(0, 20, workers * experts).astype(dtype),
            "capacity": rng.integers(0, min(20 * workers, 128), experts).astype(dtype),
            "n_worker": workers,
        }
    call = {"expert_count": np.ones(1, dtype), "capacity": np.array([-1]), "n_worker": 1}
    yield MustRaise(call, match="holds -1")

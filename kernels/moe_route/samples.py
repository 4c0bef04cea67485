from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise

from ..common.moe import sampling


def moe_route(dtype: np.dtype, rng: np.random.Generator) -> Iterator[Any]:
    for ids, experts in sampling.expert_ids(dtype, rng):
        yield {"expert_ids": ids, "num_experts": experts}
        capacity, align = int(rng.integers(ids.size // experts + 2)), int(rng.choice([1, 3, 8]))
        yield {"expert_ids": ids, "num_experts": experts, "capacity": capacity, "align": align}
    yield MustRaise({"expert_ids": np.array([[0, 3]], dtype), "num_experts": 3}, match="holds 3")

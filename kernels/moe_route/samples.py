from collections.abc import Iterator
from typing import Any

import numpy as np

from ..common.moe import sampling


def moe_route(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for ids, experts in sampling.expert_ids(dtype, rng):
        for capacity in (None, int(rng.integers(ids.size // experts + 2))):
            yield {"expert_ids": ids, "num_experts": experts, "capacity": capacity}

from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise

from ..common.moe import sampling


def prune_gate_by_capacity(dtype: np.dtype, rng: np.random.Generator) -> Iterator[Any]:
    for ids, experts in sampling.expert_ids(dtype, rng):
        workers = int(rng.integers(1, 3))
        most = min(2 * ids.size // experts + 1, np.iinfo(dtype).max)
        counts = rng.integers(0, most + 1, workers * experts).astype(dtype)
        yield {"gate_idx": ids, "expert_count": counts, "n_expert": experts, "n_worker": workers}
    call = {"gate_idx": np.array([0, 2], dtype), "expert_count": np.array([1, 1])}
    yield MustRaise(call | {"n_expert": 2, "n_worker": 1}, match="holds 2")

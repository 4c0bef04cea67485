from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise

from ..common.moe import sampling


def assign_pos(dtype: np.dtype, rng: np.random.Generator) -> Iterator[Any]:
    for ids, experts in sampling.expert_ids(dtype, rng):
        cum_count = np.bincount(ids[ids >= 0].astype(int), minlength=experts).cumsum()
        yield {"x": ids, "cum_count": cum_count, "eff_num_len": int(cum_count[-1])}
        length = int(rng.integers(2 * ids.size + 3))
        yield {
            "x": ids.reshape(-1),
            "cum_count": cum_count.astype(dtype if dtype.itemsize > 1 else int),
            "eff_num_len": length,
        }
    call = {"x": np.array([0, 1], dtype), "cum_count": np.array([2, 9]), "eff_num_len": 2}
    yield MustRaise(call, match="cum_count")

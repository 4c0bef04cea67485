from collections.abc import Iterator
from typing import Any

import numpy as np

from ..common.moe import sampling
from ..moe_unpermute.samples import moe_unpermute


def moe_unpermute_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for call in moe_unpermute(dtype, rng):
        shape = len(call["slots"]), call["y"].shape[1]
        yield call | {"out_grad": sampling.eighths(shape, dtype, rng)}

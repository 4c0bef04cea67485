from collections.abc import Iterator
from typing import Any

import numpy as np

from ..common.moe import sampling


def moe_unpermute(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for slots, width in sampling.slots_and_widths(dtype, rng):
        y = sampling.eighths((slots.size + int(rng.integers(3)), width), dtype, rng)
        for weights in (None, sampling.eighths(slots.shape, dtype, rng)):
            yield {"y": y, "slots": slots, "weights": weights}


def moe_unpermute_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for call in moe_unpermute(dtype, rng):
        shape = len(call["slots"]), call["y"].shape[1]
        yield call | {"out_grad": sampling.eighths(shape, dtype, rng)}

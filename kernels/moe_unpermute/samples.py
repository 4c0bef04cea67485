from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise

from ..common.moe import sampling


def moe_unpermute(dtype: np.dtype, rng: np.random.Generator) -> Iterator[Any]:
    for slots, width in sampling.slots_and_widths(dtype, rng):
        y = sampling.eighths((slots.size + int(rng.integers(3)), width), dtype, rng)
        for weights in (None, sampling.eighths(slots.shape, dtype, rng)):
            yield {"y": y, "slots": slots, "weights": weights}
    yield MustRaise({"y": np.ones((2, 8), dtype), "slots": np.array([[0, 2]])}, match="holds 2")


def moe_unpermute_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for call in (call for call in moe_unpermute(dtype, rng) if isinstance(call, dict)):
        shape = len(call["slots"]), call["y"].shape[1]
        yield call | {"out_grad": sampling.eighths(shape, dtype, rng)}

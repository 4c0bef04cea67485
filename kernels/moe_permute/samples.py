from collections.abc import Iterator
from typing import Any

import numpy as np

from ..common.moe import sampling


def moe_permute(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for slots, width in sampling.slots_and_widths(dtype, rng):
        yield {"x": rng.normal(0, 100, (len(slots), width)).astype(dtype), "slots": slots}


def moe_permute_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for slots, width in sampling.slots_and_widths(dtype, rng):
        yield {"y_grad": sampling.eighths((slots.size, width), dtype, rng), "slots": slots}

from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise

from ..common.moe import sampling


def moe_permute(dtype: np.dtype, rng: np.random.Generator) -> Iterator[Any]:
    for slots, width in sampling.slots_and_widths(dtype, rng):
        x = (100 * rng.random((len(slots), width))).astype(dtype)
        yield {"x": x, "slots": slots, "num_rows": slots.size + 35 if width % 2 else None}
    yield MustRaise({"x": np.ones((1, 8), dtype), "slots": np.array([[0, 2]])}, match="holds 2")


def moe_permute_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for slots, width in sampling.slots_and_widths(dtype, rng):
        rows = slots.size + 35 if width % 2 else None
        y_grad = sampling.eighths((rows or slots.size, width), dtype, rng)
        yield {"y_grad": y_grad, "slots": slots, "num_rows": rows}

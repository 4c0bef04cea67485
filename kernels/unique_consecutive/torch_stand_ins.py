from typing import Any

from torch import Tensor

import opframe

from ..common.torch_rules import ORDERED, Saving, by_size, require_dtype
from ..common.torch_unique import as_torch


def unique_consecutive(op: Any, x: Tensor, inverse: bool, counts: bool, dim: int | None) -> Any:
    require_dtype(x, ORDERED)
    dim = None if dim == 0 and x.ndim == 1 else dim
    return as_torch(lambda x, axis, *wanted: op(x, *wanted, axis), x, dim, inverse, counts)


STAND_INS = [
    opframe.StandIn(
        "aten::unique_consecutive", unique_consecutive, by_size(Saving(-120, 2500), Saving(-45, 1))
    )
]

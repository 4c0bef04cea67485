from typing import Any

from torch import Tensor

import opframe

from ..common.torch_rules import ORDERED, Saving, by_size, require_dtype
from ..common.torch_unique import as_torch


def unique_consecutive(op: Any, x: Tensor, inverse: bool, counts: bool, dim: int | None) -> Any:
    require_dtype(x, ORDERED)
    dim = None if dim == 0 and x.ndim == 1 else dim
    return as_torch(lambda x, axis, *wanted: op(x, *wanted, axis), x, dim, inverse, counts)


# On a GPU torch is as quick at every size.
saving = by_size(Saving(-120, 2500), Saving(0, 0))
STAND_INS = [opframe.StandIn("aten::unique_consecutive", unique_consecutive, saving)]

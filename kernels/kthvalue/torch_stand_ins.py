from typing import Any

from torch import Tensor

import opframe

from ..common.torch_median import saving_along
from ..common.torch_rules import REALS, require_dtype


def kthvalue(op: Any, x: Tensor, k: int, dim: int, keepdim: bool) -> Any:
    require_dtype(x, REALS)
    return op(x, k, dim, keepdim)


def saving(x: Tensor, k: int, dim: int, keepdim: bool) -> float:
    return saving_along(x, dim, keepdim)


STAND_INS = [opframe.StandIn(["aten::kthvalue", "aten::kthvalue.values"], kthvalue, saving)]

from typing import Any

from torch import Tensor

import opframe

from ..common.torch_rules import REALS, Saving, by_size, require_dtype


def kthvalue(op: Any, x: Tensor, k: int, dim: int, keepdim: bool) -> Any:
    require_dtype(x, REALS)
    return op(x, k, dim, keepdim)


saving = by_size(Saving(-60, 5000), Saving(-5, 100))
STAND_INS = [opframe.StandIn(["aten::kthvalue", "aten::kthvalue.values"], kthvalue, saving)]

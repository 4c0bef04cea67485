from typing import Any

from torch import Tensor

import opframe

from ..common.torch_rules import ORDERED, Saving, by_size, require_dtype


def mode(op: Any, x: Tensor, dim: int, keepdim: bool) -> Any:
    require_dtype(x, ORDERED)
    return op(x, dim, keepdim)


saving = by_size(Saving(-50, 20_000), Saving(-10, 80))
STAND_INS = [opframe.StandIn(["aten::mode", "aten::mode.values"], mode, saving)]

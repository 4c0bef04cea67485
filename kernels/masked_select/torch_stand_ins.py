from typing import Any

import torch
from torch import Tensor

import opframe

from ..common.torch_rules import NUMBERS, Saving, by_size, require_dtype


def masked_select(op: Any, x: Tensor, mask: Tensor) -> Tensor:
    require_dtype(x, NUMBERS)
    require_dtype(mask, [torch.bool])
    return op(x, mask)


saving = by_size(Saving(-80, 2000), Saving(-20, 2.5))
STAND_INS = [
    opframe.StandIn(["aten::masked_select", "aten::masked_select.out"], masked_select, saving)
]

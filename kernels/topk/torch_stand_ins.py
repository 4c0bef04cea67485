from typing import Any

from torch import Tensor

import opframe

from ..common.torch_rules import REALS, Saving, by_size, require_dtype


def topk(op: Any, x: Tensor, k: int, dim: int, largest: bool, sorted: bool) -> Any:
    require_dtype(x, REALS)
    return op(x, k, dim, largest, sorted)


STAND_INS = [
    opframe.StandIn(
        ["aten::topk", "aten::topk.values"], topk, by_size(Saving(-60, 2000), Saving(-5, 50))
    )
]

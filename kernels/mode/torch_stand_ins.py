from typing import Any

from torch import Tensor

import opframe

from ..common.torch_rules import ORDERED, Saving, require_dtype, row_length

CPU, CUDA = Saving(-80, 15_000), Saving(-15, 120)
# On a GPU torch sorts longer rows than this one by one, and takes this many µs for each.
MAX_QUICK_ROW, LONG_ROW = 2048, 200


def mode(op: Any, x: Tensor, dim: int, keepdim: bool) -> Any:
    require_dtype(x, ORDERED)
    return op(x, dim, keepdim)


def saving(x: Tensor, dim: int, keepdim: bool) -> float:
    if not x.is_cuda:
        return CPU(x.numel())
    length = row_length(x, dim)
    return CUDA(x.numel()) + (LONG_ROW * x.numel() / length if length > MAX_QUICK_ROW else 0)


STAND_INS = [opframe.StandIn(["aten::mode", "aten::mode.values"], mode, saving)]

from typing import Any

from torch import Tensor

import opframe

from ..common.torch_rules import REALS, Saving, require, require_dtype, row_length

CPU, CUDA = Saving(-130, 900), Saving(-12, 22)
# torch takes more passes over long rows, however few they are.
CUDA_LONG_ROW = Saving(0, 500)


def topk(op: Any, x: Tensor, k: int, dim: int, largest: bool, sorted: bool) -> Any:
    require_dtype(x, REALS)
    require(x.ndim or k, "the input is a scalar")
    return op(x, k, dim, largest, sorted)


def saving(x: Tensor, k: int, dim: int, largest: bool, sorted: bool) -> float:
    if not x.is_cuda:
        return CPU(x.numel())
    return CUDA(x.numel()) + CUDA_LONG_ROW(min(row_length(x, dim), 2**17))


STAND_INS = [opframe.StandIn(["aten::topk", "aten::topk.values"], topk, saving)]

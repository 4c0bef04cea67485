from typing import Any

import torch
from torch import Tensor

import opframe

from ..common.torch_rules import INTEGERS, REALS, Saving, by_size, require, require_dtype


def bincount(op: Any, x: Tensor, weights: Tensor | None, minlength: int) -> Tensor:
    require_dtype(x, INTEGERS)
    if not x.numel():  # torch then gives counts, whatever the weights.
        require(weights is None or weights.shape == x.shape, "the shapes differ")
        weights = None
    if weights is not None:
        require_dtype(weights, REALS)
        if weights.dtype in (torch.float16, torch.bfloat16):  # torch's sums of these are float64.
            weights = weights.double()
    return op(x, weights, minlength)


STAND_INS = [
    opframe.StandIn("aten::bincount", bincount, by_size(Saving(-200, 400), Saving(-20, 10)))
]

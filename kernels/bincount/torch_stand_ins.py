from typing import Any

import torch
from torch import Tensor

import opframe

from ..common.torch_rules import INTEGERS, REALS, Saving, require, require_dtype

CPU, CUDA = Saving(-400, 500), Saving(-30, 10)
# On the CPU we gain only with this many ids to a bin. A few ids show how many bins there are.
MIN_IDS_PER_BIN, SAMPLES = 8, 251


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


def saving(x: Tensor, weights: Tensor | None, minlength: int) -> float:
    if x.is_cuda:
        return CUDA(x.numel())
    if (gain := CPU(x.numel())) <= 0:
        return gain
    bins = max(minlength, int(x[:: x.numel() // SAMPLES].max()))
    return gain if bins * MIN_IDS_PER_BIN <= x.numel() else 0


STAND_INS = [opframe.StandIn("aten::bincount", bincount, saving)]

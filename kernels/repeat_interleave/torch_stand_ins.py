from typing import Any

import torch
from torch import Tensor

import opframe

from ..common.torch_rules import MOVABLE, Saving, as_bits, is_tracked, require, require_dtype

CPU, CUDA = Saving(-90, 800), Saving(-12, 1)


def repeat_interleave(
    op: Any, x: Tensor, repeats: int, dim: int | None, output_size: int | None
) -> Tensor:
    require_dtype(x, MOVABLE)
    require(dim is None or x.ndim, "a scalar has no dimension to repeat along")
    if not is_tracked(x):
        return op(as_bits(x), repeats, dim, output_size).view(x.dtype)
    # The op repeats positions, so that the gradients are those of torch's `index_select`.
    x, dim = (x.flatten(), 0) if dim is None else (x, dim)
    positions = op(torch.arange(x.shape[dim], device=x.device), repeats, 0, output_size)
    return x.index_select(dim, positions)


def saving(x: Tensor, repeats: int, dim: int | None, output_size: int | None) -> float:
    if x.is_cuda:
        gain = CUDA(x.numel() * repeats)
    else:  # torch copies whole rows as quickly.
        gain = CPU(x.numel() * repeats) if dim in (None, -1, x.ndim - 1) else 0
    return 0 if gain > 0 and is_tracked(x) else gain


STAND_INS = [opframe.StandIn("aten::repeat_interleave.self_int", repeat_interleave, saving)]

"""torch sorts whether or not it is asked to, and programs have come to count on that."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

import opframe

from ..common.torch_rules import ORDERED, Saving, by_size, require_dtype
from ..common.torch_unique import as_torch

DTYPES = ORDERED | {torch.uint16, torch.uint32, torch.uint64}


def find(op: Any, x: Tensor, axis: int | None, inverse: bool, counts: bool) -> Any:
    values, _, index, tally = op(x, False, inverse, counts, axis)
    return values, index, tally


def of_elements(op: Any, x: Tensor, sorted: bool, inverse: bool, counts: bool) -> Any:
    require_dtype(x, DTYPES)
    return as_torch(partial(find, op), x, None, inverse, counts)


def of_slices(op: Any, x: Tensor, dim: int, sorted: bool, inverse: bool, counts: bool) -> Any:
    require_dtype(x, DTYPES)
    return as_torch(partial(find, op), x, dim, inverse, counts)


CPU, CUDA, CUDA_WITH_INVERSE = Saving(-130, 20_000), Saving(-120, 40), Saving(-60, 60)
saving_on_slices = by_size(Saving(-150, 300_000), Saving(-120, 300))


def saving(x: Tensor, sorted: bool, inverse: bool, counts: bool) -> float:
    if not x.is_cuda:
        return CPU(x.numel())
    if inverse:
        return CUDA_WITH_INVERSE(x.numel())
    # We gain where values repeat, as ids and labels do. torch is quicker if all are distinct,
    # and has a kernel of its own for bool.
    return 0 if x.dtype in (torch.bool, torch.float32, torch.float64) else CUDA(x.numel())


STAND_INS = [
    opframe.StandIn("aten::_unique2", of_elements, saving),
    opframe.StandIn("aten::unique_dim", of_slices, saving_on_slices),
]

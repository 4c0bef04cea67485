from typing import Any

import torch
from torch import Tensor

import opframe

from ..common.torch_rules import (
    INDICES,
    MOVABLE,
    Saving,
    as_bits,
    check_range,
    is_tracked,
    require,
    require_dtype,
)

CPU, CUDA = Saving(-130, 5000), Saving(-25, 60)
# On a GPU, with `output_size`: torch then waits for nothing, and we check the counts apart.
CUDA_OF_KNOWN_SIZE = Saving(-110, 70)
# On a GPU, for each element of the input.
CUDA_COPY = Saving(0, 12)


def expand(op: Any, x: Tensor, repeats: Tensor, dim: int, output_size: int | None) -> Tensor:
    require_dtype(repeats, INDICES)
    require(repeats.ndim == 1 and repeats.numel(), "the counts are empty, or not 1-D")
    if output_size is None or not x.is_cuda:
        return op(x, repeats, dim, output_size)
    wrong = (repeats.sum() != output_size) | (repeats.min() < 0)
    check_range(wrong.long().view(1), 1)
    return op.unchecked(x, repeats, dim, output_size)


def positions(op: Any, repeats: Tensor, output_size: int | None) -> Tensor:
    numbers = torch.arange(repeats.numel(), dtype=repeats.dtype, device=repeats.device)
    return expand(op, numbers, repeats, 0, output_size)


def repeat_interleave(
    op: Any, x: Tensor, repeats: Tensor, dim: int | None, output_size: int | None
) -> Tensor:
    require_dtype(x, MOVABLE)
    x, dim = (x.flatten(), 0) if dim is None else (x, dim)
    if repeats.ndim <= 1 and repeats.numel() == 1:
        repeats = repeats.expand(x.shape[dim])
    if not is_tracked(x):
        return expand(op, as_bits(x), repeats, dim, output_size).view(x.dtype)
    require(repeats.numel() == x.shape[dim], "there is not one count for each slice")
    return x.index_select(dim, positions(op, repeats, output_size))


def saving_on_positions(repeats: Tensor, output_size: int | None) -> float:
    on_gpu = CUDA if output_size is None else CUDA_OF_KNOWN_SIZE
    return (on_gpu if repeats.is_cuda else CPU)(repeats.numel())


def saving(x: Tensor, repeats: Tensor, dim: int | None, output_size: int | None) -> float:
    gain = saving_on_positions(repeats, output_size)
    return gain + CUDA_COPY(x.numel()) if x.is_cuda and not is_tracked(x) else gain


STAND_INS = [
    opframe.StandIn("aten::repeat_interleave.Tensor", positions, saving_on_positions),
    opframe.StandIn("aten::repeat_interleave.self_Tensor", repeat_interleave, saving),
]

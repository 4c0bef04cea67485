from typing import Any

import torch
from torch import Tensor

import opframe

from ..common.torch_rules import (
    INDICES,
    MOVABLE,
    NUMBERS,
    Saving,
    check_range,
    require,
    require_dtype,
    row_length,
)
from ..common.torch_scatter import as_slices, is_expanded

# A call with `out=` is never replayed. Up to this size, copying the result costs less than that.
MAX_COPIED = 2**21


def add(op: Any, x: Tensor, ids: Tensor, src: Tensor, dim: int, alpha: Any, in_place: bool) -> Any:
    if in_place and not (x.is_cuda and x.numel() <= MAX_COPIED):
        return op.unchecked(x, ids, src, dim, alpha, out=x)
    result = op.unchecked(x, ids, src, dim, alpha)
    return x.copy_(result) if in_place else result


def index_add(
    op: Any, x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Any, in_place: bool = False
) -> Tensor:
    require_dtype(x, MOVABLE)
    require_dtype(index, INDICES)
    require(source.dtype == x.dtype, "the dtypes differ")
    require(index.ndim <= 1 and x.ndim == source.ndim, "the dimensions do not match")
    require(alpha == 1 or holds(x.dtype, alpha), "alpha is not a value of the dtype")
    if not x.ndim:
        x, source = x.view(1), source.view(1)
        return index_add(op, x, dim, index, source, alpha, in_place).view(())
    if x.dtype == torch.complex32:
        x, source, dim = torch.view_as_real(x), torch.view_as_real(source), range(x.ndim)[dim]
        pairs = index_add(op, x, dim, index, source, alpha, in_place)
        return torch.view_as_complex(pairs)
    index = index if index.ndim else index.view(1)
    check_range(index, x.shape[dim])  # Ours would count a negative one from the end.
    return add(op, x, index, source, dim, alpha + 0, in_place)


def index_add_(op: Any, x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Any) -> None:
    index_add(op, x, dim, index, source, alpha, in_place=True)


def holds(dtype: torch.dtype, alpha: Any) -> bool:
    if dtype.is_floating_point or dtype.is_complex:
        return not isinstance(alpha, complex) and abs(alpha) <= torch.finfo(dtype).max
    if dtype == torch.bool:
        return alpha == 0
    return isinstance(alpha, int) and torch.iinfo(dtype).min <= alpha <= torch.iinfo(dtype).max


def scatter_add(op: Any, x: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    require_dtype(x, NUMBERS)
    slices, dim, ids, src = as_slices(x, dim, index, src)
    return op.unchecked(slices, ids, src, dim).view(x.shape)


def scatter_add_(op: Any, x: Tensor, dim: int, index: Tensor, src: Tensor) -> None:
    require_dtype(x, NUMBERS)
    slices, dim, ids, src = as_slices(x, dim, index, src)
    add(op, slices, ids, src, dim, 1, in_place=True)
    if slices.data_ptr() != x.data_ptr():
        x.copy_(slices.view(x.shape))


# We gain on slices of at least this many elements, and on the CPU only if they are not halves.
MIN_WIDTH, CPU = 16, Saving(-1000, 450)
# On a GPU torch sorts to be repeatable, and otherwise adds atomically. That is quick unless many
# single values meet, and only a small target makes that certain.
REPEATABLE, WIDE, CROWDED = Saving(60, 10), Saving(-110, 6), Saving(-130, 60)
MAX_CROWDED_TARGET = 1000


def saving(x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Any = 1) -> float:
    size = source.numel()
    if not x.is_cuda:
        wide = size >= MIN_WIDTH * row_length(source, dim)
        return CPU(size) if wide and x.element_size() >= 4 else 0
    if torch.are_deterministic_algorithms_enabled():
        return REPEATABLE(size)
    if x.numel() <= MAX_CROWDED_TARGET and size == row_length(source, dim):
        return CROWDED(size)
    # This leaves a `scatter_add`, whose index is as large as its source: torch's is as quick.
    return WIDE(size) if size >= MIN_WIDTH * index.numel() else 0


def saving_on_scatter(x: Tensor, dim: int, index: Tensor, src: Tensor) -> float:
    gain = saving(x, dim, index, src)
    return gain if gain > 0 and is_expanded(x, dim, index) else 0


STAND_INS = [
    opframe.StandIn(["aten::index_add", "aten::index_add.out"], index_add, saving),
    opframe.StandIn("aten::index_add_", index_add_, saving),
    opframe.StandIn(["aten::scatter_add", "aten::scatter_add.out"], scatter_add, saving_on_scatter),
    opframe.StandIn("aten::scatter_add_", scatter_add_, saving_on_scatter),
]

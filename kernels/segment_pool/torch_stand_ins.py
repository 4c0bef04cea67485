from typing import Any

import torch
from torch import Tensor

import opframe

from ..common.torch_rules import ORDERED, REALS, Saving, require, require_dtype, row_length
from ..common.torch_scatter import as_slices, is_expanded

# By torch's name: our pool, and what joins its result to the input.
POOLS = {
    "sum": ("SUM", torch.add),
    "mean": ("SUM", torch.add),
    "amax": ("MAX", torch.maximum),
    "amin": ("MIN", torch.minimum),
}


def scatter_reduce(
    op: Any, x: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Tensor:
    require(reduce in POOLS, "the reduction is none of sum, mean, amax and amin")
    require_dtype(x, REALS if x.is_cuda or reduce == "mean" else ORDERED)
    slices, dim, ids, src = as_slices(x, dim, index, src)
    pooltype, join = POOLS[reduce]
    size = slices.shape[dim]
    along = [size if axis == dim else 1 for axis in range(slices.ndim)]

    pooled = op.unchecked(src.movedim(dim, 0), ids, pooltype, size, False).movedim(0, dim)
    if include_self:
        pooled = join(slices, pooled)
    if reduce == "mean":
        counts = op.unchecked(torch.ones_like(ids), ids, "SUM", size, False) + include_self
        rounding = None if x.is_floating_point() else "floor"
        pooled = pooled.div(counts.clamp_(min=1).view(along), rounding_mode=rounding).to(x.dtype)
    reached = torch.zeros(size, dtype=torch.bool, device=x.device).scatter_(0, ids, True)
    return torch.where(reached.view(along), pooled, slices).contiguous().view(x.shape)


def scatter_reduce_(op: Any, x: Tensor, *rest: Any) -> None:
    x.copy_(scatter_reduce(op, x, *rest))


# On a GPU, for single values and for slices. On the CPU torch is as quick.
NARROW, WIDE = Saving(-100, 14), Saving(-130, 4.5)


def saving(
    x: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> float:
    if not x.is_cuda:
        return 0
    if reduce not in ("amax", "amin"):  # Sums are atomic adds, unless they must be repeatable.
        repeatable = torch.are_deterministic_algorithms_enabled() and is_expanded(x, dim, index)
        return NARROW(index.numel()) if repeatable else 0
    gain = (NARROW if index.numel() == row_length(index, dim) else WIDE)(index.numel())
    return gain if gain > 0 and is_expanded(x, dim, index) else 0


STAND_INS = [
    opframe.StandIn(
        ["aten::scatter_reduce.two", "aten::scatter_reduce.two_out"], scatter_reduce, saving
    ),
    opframe.StandIn("aten::scatter_reduce_.two", scatter_reduce_, saving),
]

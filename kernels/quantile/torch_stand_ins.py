"""torch finds a rank in the dtype of the input, and so may round it to another element than we
would. The stand-in finds torch's rank, and asks the op for the `q` that leads there."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

import opframe

from ..common.torch_rules import Saving, by_size, is_tracked, require, require_dtype

SCALAR_TYPES: dict[Any, Any] = {torch.float32: np.float32, torch.float64: np.float64}
# The rank that each interpolation reads. One between two elements is a linear mix of them.
RANKS: dict[str, Any] = {
    "linear": float,
    "lower": math.floor,
    "higher": math.ceil,
    "nearest": round,
    "midpoint": lambda rank: (math.floor(rank) + math.ceil(rank)) / 2,
}
# float32 cannot number longer rows. torch refuses them, and we keep our own ranks.
MAX_ROW = 2**24


def quantile(op: Any, x: Tensor, q: Any, dim: int | None, keepdim: bool, interpolation: str) -> Any:
    require_dtype(x, SCALAR_TYPES)
    require(x.numel() and interpolation in RANKS, "the input is empty, or the method unknown")
    last = (x.numel() if dim is None or not x.ndim else x.shape[dim]) - 1
    fractions = q if isinstance(q, list) else [q]
    require(all(0 <= fraction <= 1 for fraction in fractions), "q is not in [0, 1]")
    if 0 < last < MAX_ROW:
        scalar, rank = SCALAR_TYPES[x.dtype], RANKS[interpolation]
        ranks = [rank(float(scalar(fraction) * scalar(last))) for fraction in fractions]
        fractions = [rank / last for rank in ranks]
        interpolation = "linear" if any(rank % 1 for rank in ranks) else "nearest"
    return op(x, fractions if isinstance(q, list) else fractions[0], dim, keepdim, interpolation)


def quantile_of_tensor(op: Any, x: Tensor, q: Tensor, *rest: Any) -> Tensor:
    require(
        q.ndim <= 1 and q.dtype == x.dtype and q.device == x.device, "q does not suit the input"
    )
    require(not is_tracked(q), "q needs a gradient")
    capturing = q.is_cuda and torch.cuda.is_current_stream_capturing()
    require(not capturing, "q cannot be read while a CUDA graph is captured")
    return quantile(op, x, q.tolist(), *rest)


def side_by_side(op: Any, x: Tensor, q: Tensor, *rest: Any) -> Tensor:
    """With no `out=`, torch keeps the quantiles of a row together."""
    result = quantile_of_tensor(op, x, q, *rest)
    return result.movedim(0, -1).contiguous().movedim(-1, 0) if q.ndim else result


CPU = Saving(-80, 25_000)
saving = by_size(CPU, Saving(80, 50))
# On a GPU, reading `q` waits for the work that is queued, which torch does not.
saving_on_tensor = by_size(CPU, Saving(-20, 50))
STAND_INS = [
    opframe.StandIn(["aten::quantile.scalar", "aten::quantile.scalar_out"], quantile, saving),
    opframe.StandIn("aten::quantile", side_by_side, saving_on_tensor),
    opframe.StandIn("aten::quantile.out", quantile_of_tensor, saving_on_tensor),
]

from typing import Any

import torch
from torch import Tensor

import opframe

from ..common.torch_rules import MOVABLE, Saving, by_size, require_dtype


def nonzero(op: Any, x: Tensor) -> Tensor:
    require_dtype(x, MOVABLE)
    if x.dtype == torch.complex32:
        x = torch.view_as_real(x).ne(0).any(-1)
    if x.ndim <= 1:
        return op(x)
    # torch keeps the positions along each dimension together, as our `as_tuple` does.
    rows = op(x, True)
    return rows.as_strided(rows.shape[::-1], (1, rows.shape[1]))


STAND_INS = [
    opframe.StandIn(
        ["aten::nonzero", "aten::nonzero.out"], nonzero, by_size(Saving(-110, 800), Saving(-25, 2))
    )
]

"""What `median` and `nanmedian` stand in for. torch's median is the lower of the middle two."""

from typing import Any

from torch import Tensor

import opframe

from .torch_rules import REALS, Saving, by_size, require_dtype


def of_all(op: Any, x: Tensor) -> Tensor:
    require_dtype(x, REALS)
    return op(x, None, False, "min")[0]


def along(op: Any, x: Tensor, dim: int, keepdim: bool) -> Any:
    require_dtype(x, REALS)
    return op(x, dim, keepdim, "min")


def stand_ins(name: str) -> list[opframe.StandIn]:
    saving = by_size(Saving(-60, 5000), Saving(-5, 100))
    return [
        opframe.StandIn(name, of_all, saving),
        opframe.StandIn([f"{name}.dim", f"{name}.dim_values"], along, saving),
    ]

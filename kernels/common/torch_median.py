"""What `median`, `nanmedian` and `kthvalue` share as stand-ins."""

from typing import Any

from torch import Tensor

import opframe

from .torch_rules import REALS, Saving, by_size, require_dtype, row_length

CPU, CUDA = Saving(-130, 8000), Saving(-15, 22)
# torch gives a row one block of threads, however long it is.
CUDA_LONG_ROW = Saving(0, 3000)
# For the median of all elements, it sorts them.
CUDA_OF_ALL = Saving(10, 55)


def saving_along(x: Tensor, dim: int, keepdim: bool) -> float:
    if not x.is_cuda:
        return CPU(x.numel())
    return CUDA(x.numel()) + CUDA_LONG_ROW(row_length(x, dim))


def of_all(op: Any, x: Tensor) -> Tensor:
    require_dtype(x, REALS)
    return op(x, None, False, "min")[0]


def along(op: Any, x: Tensor, dim: int, keepdim: bool) -> Any:
    require_dtype(x, REALS)
    return op(x, dim, keepdim, "min")


def stand_ins(name: str) -> list[opframe.StandIn]:
    """torch's median is the lower of the middle two."""
    return [
        opframe.StandIn(name, of_all, by_size(CPU, CUDA_OF_ALL)),
        opframe.StandIn([f"{name}.dim", f"{name}.dim_values"], along, saving_along),
    ]

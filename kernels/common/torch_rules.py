"""What the stand-ins for torch's operators share: torch's limits, and the estimate of a saving."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

# Our ops take more dtypes than torch's do, and a call that torch refuses must still fail.
INTEGERS = frozenset({torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64})
FLOATS = frozenset({torch.float16, torch.bfloat16, torch.float32, torch.float64})
REALS = INTEGERS | FLOATS
ORDERED = REALS | {torch.bool}
NUMBERS = ORDERED | {torch.complex64, torch.complex128}
MOVABLE = NUMBERS | {torch.complex32}
INDICES = frozenset({torch.int32, torch.int64})
# Some of torch's GPU kernels refuse more.
MAX_DIMS = 24


@dataclass(frozen=True, slots=True)
class Saving:
    """The µs that a taken call saves, by its size. `python -m benchmarks.savings` measures it."""

    # For a tiny call. It is below 0 where torch's own is quicker.
    fixed: float
    per_million: float

    def __call__(self, size: float) -> float:
        return self.fixed + self.per_million * 1e-6 * size


def by_size(cpu: Saving, cuda: Saving) -> Any:
    """The `saving` of a stand-in for which only the size of the first argument matters."""
    return lambda x, *_: (cuda if x.is_cuda else cpu)(x.numel())


def row_length(x: Tensor, dim: int) -> int:
    return x.shape[dim] if -x.ndim <= dim < x.ndim else 1


def require(holds: object, reason: str) -> None:
    """Leave the call to torch unless something holds."""
    if not holds:
        raise NotImplementedError(reason)


def require_dtype(x: Tensor, dtypes: Collection[torch.dtype]) -> None:
    if x.dtype not in dtypes:
        raise NotImplementedError(f"the dtype is {x.dtype}")
    require(x.ndim <= MAX_DIMS, f"a tensor has more than {MAX_DIMS} dimensions")


def check_range(index: Tensor, size: int) -> None:
    """Fail as torch does unless 1-D indices are in [0, size): on a GPU, later and with no sync."""
    if not index.numel():
        return
    require(size, "an index is out of range")
    if index.is_cuda:
        index.new_empty_strided((size,), (0,), dtype=torch.uint8).gather(0, index)
    else:  # Read as unsigned, a negative index is too large.
        largest = index.numpy().view(f"u{index.element_size()}").max()
        require(largest < size, "an index is out of range")


def as_bits(x: Tensor) -> Tensor:
    """For an op that only moves elements, since we have no complex32."""
    return x.view(torch.int32) if x.dtype == torch.complex32 else x


def is_tracked(x: Tensor) -> bool:
    """Whether autograd follows a tensor, backward or forward."""
    if x.requires_grad and torch.is_grad_enabled():
        return True
    return forward_ad.unpack_dual(x).tangent is not None

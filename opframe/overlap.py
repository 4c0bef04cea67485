"""Whether tensors share memory."""

import numpy as np

from .libraries.base import host_view
from .tensor import Tensor

# Exact overlap is NP-hard in the number of axes. Past this many steps, assume the worst.
MAX_WORK = 100_000


def extent(tensor: Tensor) -> tuple[int, int]:
    """The first address that a tensor reaches, and the one past its last."""
    if tensor._strides is None or not tensor.size:
        return tensor.ptr, tensor.ptr + tensor.nbytes
    reach = [(n - 1) * stride for n, stride in zip(tensor.shape, tensor._strides, strict=True)]
    start = tensor.ptr + sum(step for step in reach if step < 0)
    return start, start + sum(map(abs, reach)) + tensor.dtype.itemsize


def identical(a: Tensor, b: Tensor) -> bool:
    """Whether each element of one is the same element of the other."""
    return (a.ptr, a.shape, a.dtype, a._strides) == (b.ptr, b.shape, b.dtype, b._strides)


def overlap(a: Tensor, b: Tensor) -> bool:
    """Whether two tensors of one place have a byte in common."""
    (a_start, a_stop), (b_start, b_stop) = extent(a), extent(b)
    if max(a_start, b_start) >= min(a_stop, b_stop):
        return False
    if a._strides is None and b._strides is None:
        return True
    try:
        return np.shares_memory(host_view(a), host_view(b), max_work=MAX_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def overlaps_itself(tensor: Tensor) -> bool:
    """Whether two elements may lie at one address, as they do in a broadcast view."""
    if tensor._strides is None or not tensor.size:
        return False
    covered = tensor.dtype.itemsize
    for stride, n in sorted(zip(map(abs, tensor._strides), tensor.shape, strict=True)):
        if n > 1 and stride < covered:
            return True
        covered += (n - 1) * stride
    return False

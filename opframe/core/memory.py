"""How elements lie in memory, and whether two tensors share any.

Wherever strides are in bytes, None stands for contiguous and aligned elements.
"""

import ctypes
import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .dtypes import bits_of

# Exact overlap is NP-hard in the number of axes. Past this many steps, assume the worst.
MAX_OVERLAP_WORK = 100_000


@functools.lru_cache(maxsize=1024)
def contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The strides, in elements, of a row-major array."""
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * max(shape[axis], 1)
    return tuple(strides)


def strides_or_none(
    shape: tuple[int, ...], dtype: np.dtype, address: int, strides: Sequence[int] | None
) -> tuple[int, ...] | None:
    """A `Tensor`'s `byte_strides`, from strides in bytes or from None for a row-major array."""
    steps = None if strides is None else tuple(strides)
    return unless_dense(shape, dtype.itemsize, not address % dtype.alignment, steps)


@functools.lru_cache(maxsize=1024)
def unless_dense(
    shape: tuple[int, ...], itemsize: int, aligned: bool, strides: tuple[int, ...] | None
) -> tuple[int, ...] | None:
    if (strides is None and aligned) or 0 in shape:
        return None
    dense = tuple(step * itemsize for step in contiguous_strides(shape))
    strides = dense if strides is None else strides
    in_order = all(n == 1 or a == b for n, a, b in zip(shape, strides, dense, strict=True))
    return None if aligned and in_order else strides


class ArrayInterface:
    """Shows NumPy a tensor's addresses, and keeps their owner alive."""

    def __init__(self, tensor: Any) -> None:
        self.owner = tensor.owner
        self.__array_interface__ = {
            "version": 3,
            "data": (tensor.ptr, not tensor.library.writable(tensor)),
            "shape": tensor.shape,
            "strides": tensor.byte_strides,
            "typestr": bits_of(tensor.dtype).str,
        }


class UnboundedBuffer(ctypes.Array):
    """The bytes from some address on, and the `owner` that they keep alive."""

    _type_, _length_ = ctypes.c_char, sys.maxsize // 2
    owner: Any


def host_view(tensor: Any) -> np.ndarray:
    """A NumPy array at the tensor's addresses. Those of a GPU can be compared, but not read."""
    if not tensor.size:  # An empty array may have no address.
        return np.empty(tensor.shape, tensor.dtype)
    if tensor.byte_strides is None and tensor.library.writable(tensor):  # In a third of the time.
        buffer: Any = UnboundedBuffer.from_address(tensor.ptr)
        buffer.owner = tensor.owner
        return np.ndarray(tensor.shape, tensor.dtype, buffer)
    return np.asarray(ArrayInterface(tensor)).view(tensor.dtype)


def extent(tensor: Any) -> tuple[int, int]:
    """The first address that a tensor reaches, and the one past its last."""
    address = tensor.ptr
    if tensor.byte_strides is None or not tensor.size:
        return address, address + tensor.nbytes
    reach = [(n - 1) * stride for n, stride in zip(tensor.shape, tensor.byte_strides, strict=True)]
    start = address + sum(step for step in reach if step < 0)
    return start, start + sum(map(abs, reach)) + tensor.dtype.itemsize


def identical(a: Any, b: Any) -> bool:
    """Whether each element of one tensor is the same element of the other."""
    return (a.ptr, a.shape, a.dtype, a.byte_strides) == (b.ptr, b.shape, b.dtype, b.byte_strides)


def overlap(a: Any, b: Any) -> bool:
    """Whether two tensors of one place have a byte in common."""
    (a_start, a_stop), (b_start, b_stop) = extent(a), extent(b)
    if a_start >= b_stop or b_start >= a_stop or not (a.size and b.size):
        return False
    if a.byte_strides is None and b.byte_strides is None:
        return True
    try:
        return np.shares_memory(host_view(a), host_view(b), max_work=MAX_OVERLAP_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def overlaps_itself(tensor: Any) -> bool:
    """Whether two elements may lie at one address, as they do in a broadcast view."""
    if tensor.byte_strides is None or not tensor.size:
        return False
    covered = tensor.dtype.itemsize
    for stride, n in sorted(zip(map(abs, tensor.byte_strides), tensor.shape, strict=True)):
        if n > 1 and stride < covered:
            return True
        covered += (n - 1) * stride
    return False

"""Python's numbers and lists, and opframe's own `Tensor`s. A call on these returns `Tensor`s."""

import reprlib
from typing import Any

import numpy as np

from ..place import CPU
from ..tensor import Tensor
from . import LIBRARY_OF, NUMBERS, load
from .base import Library
from .numpy import LIBRARY as NUMPY

# What NumPy can be trusted to read inside a list.
PLAIN = (int, float, complex, range, np.number, np.bool_)


class Builtin(Library):
    def for_type(self, kind: type) -> Library:
        known = issubclass(kind, (Tensor, list, tuple, range, int, float, complex))
        return self if known else load("foreign")

    def wrap(self, array: Any) -> Tensor:
        if isinstance(array, Tensor):
            return array
        items = for_numpy(array)
        try:
            values = np.array(items)
        except (ValueError, TypeError) as error:
            raise ValueError(f"must be a regular list of numbers: {error}") from None
        if values.dtype.kind in "OUS":
            raise TypeError(f"must hold numbers of at most 64 bits, got {reprlib.repr(array)}")
        return NUMPY.wrap(values)

    def unwrap(self, tensor: Tensor) -> Tensor:
        return tensor


def for_numpy(data: Any) -> Any:
    """Numbers in nested lists, with each array among them read as an input is.

    Left to itself, NumPy drops masks, copies from GPUs and takes Paddle's bfloat16 for uint16.
    """
    if isinstance(data, (list, tuple)):
        return data if NUMBERS.issuperset(map(type, data)) else list(map(for_numpy, data))
    if isinstance(data, PLAIN):
        return data
    try:
        tensor = LIBRARY_OF[type(data)].share(data)
    except TypeError as error:
        raise TypeError(f"has an item that {error}") from None
    if tensor._tracked:
        raise ValueError("is a list of tensors that require a gradient; stack them first")
    if tensor.place is not CPU:
        raise ValueError(f"is a list of arrays on {tensor.place}; stack them first")
    return tensor.data


LIBRARY = Builtin()

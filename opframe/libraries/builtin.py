"""Python's numbers and lists, and opframe's own `Tensor`s. A call on these returns `Tensor`s."""

import reprlib
from typing import Any

import numpy as np

from ..tensor import Tensor
from . import holds_gradient, load
from .base import Library
from .numpy import LIBRARY as NUMPY


class Builtin(Library):
    def for_type(self, kind: type) -> Library:
        known = issubclass(kind, (Tensor, list, tuple, range, int, float, complex))
        return self if known else load("foreign")

    def wrap(self, array: Any) -> Tensor:
        if isinstance(array, Tensor):
            return array
        if holds_gradient(array):
            raise ValueError("is a list of tensors that require a gradient; stack them first")
        try:
            values = np.array(array)
        except (ValueError, TypeError, RuntimeError) as error:
            raise ValueError(f"must be a regular list of numbers: {error}") from None
        if values.dtype.kind in "OUS":
            raise TypeError(f"must hold numbers of at most 64 bits, got {reprlib.repr(array)}")
        return NUMPY.wrap(values)

    def unwrap(self, tensor: Tensor) -> Tensor:
        return tensor


LIBRARY = Builtin()

"""Python's numbers and lists, and opframe's own `Tensor`s. A call on these returns `Tensor`s."""

import reprlib
from typing import Any

import numpy as np

from ..core.convert import for_numpy
from ..core.library import ArrayLibrary, held
from ..core.tensor import Tensor
from .foreign import LIBRARY as FOREIGN
from .numpy import CONVERTIBLE
from .numpy import LIBRARY as NUMPY


class Builtin(ArrayLibrary):
    def for_type(self, kind: type) -> ArrayLibrary:
        if issubclass(kind, (Tensor, list, tuple, range, int, float, complex)):
            return self
        if hasattr(kind, "__dlpack__") or hasattr(kind, "__cuda_array_interface__"):
            return FOREIGN
        for_host = hasattr(kind, "__array__") or hasattr(kind, "__array_interface__")
        return CONVERTIBLE if for_host else FOREIGN

    def wrap(self, array: Any) -> Tensor:
        if isinstance(array, Tensor):
            if array.address is not None or array.view is not None:  # It is a running call's.
                return array
            library, owner, strides = array.library, array.owner, array.byte_strides
            return Tensor(
                library, array.place, array.shape, array.dtype, owner, array.ptr, None, strides
            )
        items = for_numpy(array)
        try:
            values = np.array(items)
        except (ValueError, TypeError) as error:
            raise ValueError(f"must be a regular list of numbers: {error}") from None
        if values.dtype.kind in "OUS":
            raise TypeError(f"must hold numbers of at most 64 bits, got {reprlib.repr(array)}")
        return NUMPY.wrap(values)

    def unwrap(self, tensor: Tensor) -> Tensor:
        return held(tensor)


LIBRARY = Builtin()

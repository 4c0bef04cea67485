"""NumPy arrays."""

import ctypes
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from ..core.library import ArrayLibrary, RawArrays, if_uniform, matcher_by_traits
from ..core.memory import host_view
from ..core.place import CPU, Place
from ..core.tensor import Tensor, UniformList

TRAITS = attrgetter("shape", "dtype", "strides")
read_word = ctypes.c_size_t.from_address


class NumPy(ArrayLibrary):
    def for_type(self, kind: type) -> ArrayLibrary:
        if kind is np.ndarray:
            return self
        if issubclass(kind, np.ma.MaskedArray):
            raise TypeError("is a masked array; pass its .filled(value) or .compressed()")
        return Converted()

    def wrap(self, array: np.ndarray) -> Tensor:
        flags = array.flags
        strides = None if flags.c_contiguous and flags.aligned else array.strides
        return Tensor(self, CPU, array.shape, array.dtype, array, None, array, strides)

    def wrap_uniform(self, arrays: Sequence[Any]) -> UniformList | None:
        if type(arrays[0]) is not np.ndarray:
            return None
        return if_uniform(self.wrap(arrays[0]), arrays, TRAITS)

    def alias(self, owner: np.ndarray) -> np.ndarray:
        return owner.view()

    def address(self, owner: np.ndarray) -> int:
        """`owner.ctypes.data` in a tenth of the time: NumPy's ABI puts it after the header."""
        return read_word(id(owner) + object.__basicsize__).value

    def view(self, tensor: Tensor) -> np.ndarray:
        return tensor.owner.view() if tensor.library is self else host_view(tensor)

    def empty(self, place: Place, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
        array = np.empty(shape, dtype)
        return Tensor(self, CPU, shape, dtype, array, None, array)

    def shorten(self, tensor: Tensor, length: int) -> Tensor:
        return self.wrap(tensor.owner[:length])

    def writable(self, tensor: Tensor) -> bool:
        return tensor.owner.flags.writeable

    def raw_arrays(self, place: Place) -> RawArrays:
        return RawNumPy()


class RawNumPy(RawArrays):
    are_views = True

    def __init__(self) -> None:
        self.address = LIBRARY.address

    def matcher(self, arrays: Sequence[Any], any_shape: bool) -> Callable[..., bool] | None:
        return matcher_by_traits(np.ndarray, arrays, any_shape)


class Converted(NumPy):
    """Scalars and subclasses such as `memmap`, which kernels see as plain arrays."""

    def wrap(self, array: Any) -> Tensor:
        return LIBRARY.wrap(np.asarray(array))


class Convertible(NumPy):
    """What is known only by NumPy's protocols, such as a pandas Series or a Pillow image.

    It may give NumPy a copy, so it counts as read-only.
    """

    def wrap(self, array: Any) -> Tensor:
        try:
            values = np.asanyarray(array)
        except (TypeError, ValueError) as error:
            raise TypeError(f"cannot be read by NumPy: {error}") from None
        LIBRARY.for_type(type(values))  # It refuses a masked array.
        values = values.view(np.ndarray)
        values.flags.writeable = False
        return LIBRARY.wrap(values)


LIBRARY, CONVERTIBLE = NumPy(), Convertible()

"""Arrays known only by DLPack or `__cuda_array_interface__`. A call on these returns `Tensor`s.

They have no allocator or current stream to lend, so NumPy's and CuPy's stand in.
"""

from typing import Any

import numpy as np

from ..core import dlpack
from ..core.backend import BACKENDS
from ..core.library import ArrayLibrary, default_library, held
from ..core.memory import strides_or_none
from ..core.place import CPU, Place
from ..core.tensor import Tensor


class BorrowedBuffer:
    """Keeps a foreign array's memory alive. `stream` is the one that it is used on, if known."""

    def __init__(
        self, array: Any, capsule: Any, contents: dlpack.Contents, stream: int | None = None
    ) -> None:
        self.array = array
        self.capsule = capsule
        self.contents = contents
        self.stream = stream


class Foreign(ArrayLibrary):
    arrays_have_streams = True

    def wrap(self, array: Any) -> Tensor:
        if hasattr(array, "__dlpack__"):
            place = dlpack.place_of(*array.__dlpack_device__())
            capsule = dlpack.request(array, None if place is CPU else self.stream(place))
            return self.borrow(BorrowedBuffer(array, capsule, dlpack.read(capsule)))
        if hasattr(array, "__cuda_array_interface__"):
            return self.borrow(self.read_interface(array))
        raise TypeError(f"must be an array or a list of numbers, got {type(array).__name__}")

    def borrow(self, buffer: BorrowedBuffer) -> Tensor:
        place, shape, dtype, ptr, strides, _ = buffer.contents
        strides = strides_or_none(shape, dtype, ptr, strides)
        return Tensor(self, place, shape, dtype, buffer, ptr, None, strides)

    def read_interface(self, array: Any) -> BorrowedBuffer:
        interface, backend = array.__cuda_array_interface__, BACKENDS["cuda"]
        if interface.get("mask") is not None:
            raise TypeError("is a masked array; pass one with the mask applied")
        (ptr, read_only), stream = interface["data"], interface.get("stream")
        place = backend.place_of(ptr)
        if stream is not None:
            backend.order(place, stream, self.stream(place))
        shape, dtype = tuple(map(int, interface["shape"])), np.dtype(interface["typestr"])
        contents = dlpack.Contents(place, shape, dtype, ptr, interface.get("strides"), read_only)
        return BorrowedBuffer(array, None, contents, stream)

    def address(self, owner: BorrowedBuffer) -> int:
        return owner.contents.ptr

    def empty(self, place: Place, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
        return default_library(place).empty(place, shape, dtype)

    def unwrap(self, tensor: Tensor) -> Any:
        return held(tensor)

    def stream(self, place: Place) -> int:
        return default_library(place).stream(place)

    def stream_of(self, tensor: Tensor) -> int | None:
        return tensor.owner.stream

    def writable(self, tensor: Tensor) -> bool:
        return not tensor.owner.contents.read_only


LIBRARY = Foreign()

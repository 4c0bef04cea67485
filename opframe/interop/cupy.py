"""CuPy arrays, which are also what a GPU `Tensor` is made of."""

import functools
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import cupy
import numpy as np

from ..core.dtypes import HELD_AS_BYTES
from ..core.library import ArrayLibrary, RawArrays, if_uniform, matcher_by_traits
from ..core.memory import extent
from ..core.place import CUDAPlace, Place
from ..core.tensor import Tensor, UniformList

current_stream = cupy.cuda.get_current_stream
place_of = functools.cache(CUDAPlace)
TRAITS = attrgetter("shape", "dtype", "strides", "data.device_id")
ADDRESS = attrgetter("data.ptr")


class CuPy(ArrayLibrary):
    def wrap(self, array: Any) -> Tensor:
        memory, dtype = array.data, array.dtype
        ptr, place = memory.ptr, place_of(memory.device_id)
        strides = None if array.flags.c_contiguous and not ptr % dtype.alignment else array.strides
        return Tensor(self, place, array.shape, dtype, array, ptr, array, strides)

    def wrap_uniform(self, arrays: Sequence[Any]) -> UniformList | None:
        return if_uniform(self.wrap(arrays[0]), arrays, TRAITS)

    def unwrap(self, tensor: Tensor) -> Any:
        if tensor.dtype in HELD_AS_BYTES:
            raise TypeError(
                f"a result is {tensor.dtype}, which CuPy lacks; pass the first input through "
                "opframe.to_tensor, and the result is a Tensor"
            )
        return tensor.owner

    def alias(self, owner: Any) -> Any:
        return owner.view()

    def address(self, owner: Any) -> int:
        return owner.data.ptr

    def view(self, tensor: Tensor) -> Any:
        if tensor.library is self:
            return tensor.owner.view()
        start, stop = extent(tensor)
        memory = cupy.cuda.UnownedMemory(start, stop - start, tensor.owner, tensor.place.index)
        pointer = cupy.cuda.MemoryPointer(memory, tensor.ptr - start)
        dtype = HELD_AS_BYTES.get(tensor.dtype, tensor.dtype)
        return cupy.ndarray(tensor.shape, dtype, pointer, tensor.byte_strides)

    def empty(self, place: Place, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
        array = cupy.ndarray(shape, HELD_AS_BYTES.get(dtype, dtype))
        return Tensor(self, place, shape, dtype, array, array.data.ptr, array)

    def shorten(self, tensor: Tensor, length: int) -> Tensor:
        array = tensor.owner[:length]
        return Tensor(self, tensor.place, array.shape, tensor.dtype, array, array.data.ptr, array)

    def stream(self, place: Place) -> int:
        return current_stream(place.index).ptr

    def use_stream(self, stream: int) -> Callable[[], Any] | None:
        previous = current_stream()
        if previous.ptr == stream:
            return None
        as_stream(stream).use()
        return previous.use

    def raw_arrays(self, place: Place) -> RawArrays:
        return RawCuPy(place.index)


class RawCuPy(RawArrays):
    are_views = True

    def __init__(self, index: int) -> None:
        self.address = ADDRESS
        self.stream = lambda: current_stream(index).ptr

    def allocator(self, shape: tuple[int, ...], dtype: np.dtype) -> Callable[[], Any]:
        return functools.partial(cupy.ndarray, shape, HELD_AS_BYTES.get(dtype, dtype))

    def matcher(self, arrays: Sequence[Any], any_shape: bool) -> Callable[..., bool] | None:
        return matcher_by_traits(cupy.ndarray, arrays, any_shape, "data.device_id")


class ForeignStream:
    """A stream's handle, in the protocol by which CuPy takes other libraries' streams."""

    def __init__(self, handle: int) -> None:
        self.handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


@functools.lru_cache(maxsize=256)
def as_stream(handle: int) -> Any:
    """CuPy's object for any library's stream."""
    if not handle:
        return cupy.cuda.Stream.null
    return cupy.cuda.Stream.from_external(ForeignStream(handle))


LIBRARY = CuPy()

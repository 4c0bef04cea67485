"""The caller's arrays as kernels see them, and as meta functions do."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Any

import numpy as np

from . import dlpack
from .backend import BACKENDS
from .dtypes import EXTENSIONS
from .errors import BackendError
from .memory import contiguous_strides
from .place import Place


class TensorMeta:
    """The shape and dtype of an input or an output. A size that depends on the data is None."""

    __slots__ = ("dtype", "shape")

    def __init__(self, shape: Sequence[Any], dtype: Any) -> None:
        try:
            self.shape: tuple[Any, ...] = tuple(shape)
        except TypeError:
            raise TypeError(f"a shape must be a sequence of sizes, got {shape!r}") from None
        self.dtype: np.dtype = dtype if isinstance(dtype, np.dtype) else np.dtype(dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return prod(self.shape)

    def __repr__(self) -> str:
        return f"TensorMeta({self.shape}, {str(self.dtype)!r})"


class Tensor:
    """A view of an array's memory. Make one with `opframe.to_tensor`.

    These members are opframe's own. `owner` keeps the memory alive, and is an array of the kind
    that the `ArrayLibrary` `library` handles. `byte_strides` is None if the elements are contiguous
    and aligned. `tracked` says that the owner's autograd wants a gradient for it. `address` and
    `view` are `ptr` and `data` for the length of a call; a tensor that the user holds has neither.
    """

    __slots__ = (
        *("__weakref__", "dtype", "place", "shape", "size"),
        *("address", "byte_strides", "library", "owner", "tracked", "view"),
    )

    def __init__(
        self,
        library: Any,
        place: Place,
        shape: tuple[int, ...],
        dtype: np.dtype,
        owner: Any,
        address: int | None = None,
        view: Any = None,
        byte_strides: tuple[int, ...] | None = None,
        tracked: bool = False,
    ) -> None:
        self.library = library
        self.place = place
        self.shape = shape
        self.dtype = dtype
        self.size = prod(shape)
        self.owner = owner
        self.address = address
        self.view = view
        self.byte_strides = byte_strides
        self.tracked = tracked

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        """The step along each axis, in elements."""
        if self.byte_strides is None:
            return contiguous_strides(self.shape)
        return tuple(stride // self.dtype.itemsize for stride in self.byte_strides)

    @property
    def ptr(self) -> int:
        """The address of the first element."""
        return self.library.address(self.owner) if self.address is None else self.address

    @property
    def data(self) -> Any:
        """A NumPy or CuPy view of the same memory."""
        view = self.view
        if view is None:
            view = self.library.view(self)
            if self.address is not None:
                self.view = view
        return view

    def numpy(self) -> np.ndarray:
        """The values as a NumPy array: a view on the CPU, a copy from a GPU."""
        return BACKENDS[self.place.backend].download(self)

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if not BACKENDS[self.place.backend].on_host:
            raise TypeError(f"this Tensor is on {self.place}; copy it with .numpy()")
        return np.array(self.data, dtype=dtype, copy=copy)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"this Tensor is on {self.place}; move it with opframe.to_tensor")
        backend = BACKENDS[self.place.backend]
        tensor = backend.duplicate(self) if copy else self
        if not backend.on_host and stream != dlpack.NO_STREAM:
            backend.order(self.place, self.library.stream(self.place), stream or 0)
        return dlpack.export(tensor, max_version)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.device_of(self.place)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self.__dlpack_device__()[0] != dlpack.CUDA or self.dtype in EXTENSIONS:
            raise AttributeError(f"{self.dtype} on {self.place} has no __cuda_array_interface__")
        return {
            "version": 3,
            "data": (self.ptr if self.size else 0, not self.library.writable(self)),
            "shape": self.shape,
            "strides": self.byte_strides,
            "typestr": self.dtype.str,
            "stream": self.library.stream(self.place) or dlpack.DEFAULT_STREAM,
        }

    def __repr__(self) -> str:
        values = np.array2string(self.numpy(), separator=", ", prefix="Tensor(")
        return f"Tensor({values}, dtype={self.dtype}, place={self.place})"


class ShapeOnlyTensor(Tensor):
    """Stands for an array whose memory is not kept."""

    __slots__ = ()

    @property
    def data(self) -> Any:
        raise BackendError("an input declared with no_need_buffer has no data to read")


class TensorList(Sequence[Tensor]):
    """A list input. `alike` says that it is not empty and has one shape and one dtype."""

    __slots__ = ("_tensors", "alike")

    def __init__(self, tensors: Sequence[Any]) -> None:
        self._tensors = list(tensors)
        self.alike = bool(tensors)
        for tensor in tensors:
            if tensor.shape != tensors[0].shape or tensor.dtype != tensors[0].dtype:
                self.alike = False
                break

    @property
    def pointers(self) -> list[int]:
        """Each tensor's `ptr`."""
        return [tensor.ptr for tensor in self._tensors]

    def __len__(self) -> int:
        return len(self._tensors)

    def __getitem__(self, index: Any) -> Any:
        return self._tensors[index]

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self._tensors)


class UniformList(TensorList):
    """Arrays that differ from the first in their address alone, and are wrapped only on demand."""

    __slots__ = ("_arrays", "pointers")

    def __init__(self, first: Tensor, arrays: Sequence[Any], pointers: list[int]) -> None:
        self._tensors, self._arrays, self.alike = [first], list(arrays), True
        self.pointers = pointers  # type: ignore[misc]

    def _all(self) -> list[Tensor]:
        if len(self._tensors) < len(self._arrays):
            self._tensors = list(map(self._tensors[0].library.wrap, self._arrays))
        return self._tensors

    def __len__(self) -> int:
        return len(self._arrays)

    def __getitem__(self, index: Any) -> Any:
        return self._tensors[0] if index == 0 else self._all()[index]

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self._all())

"""What opframe asks of an array library, and how it finds the library of an array."""

import functools
import struct
import sys
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from .backend import BACKENDS
from .first_use import imported
from .place import Place
from .tensor import Tensor, UniformList

# The top-level package of an array's class, or of a base class -> its module in `interop/`.
MODULE_OF_PACKAGE = {
    "numpy": "numpy",
    "cupy": "cupy",
    "torch": "torch.arrays",
    "paddle": "paddle.arrays",
    "jax": "jax.arrays",
    "jaxlib": "jax.arrays",
}
NUMBERS = frozenset((bool, int, float, complex))
ALIGNED_BYTES = {step: bytes(range(0, 256, step)) for step in (1, 2, 4, 8, 16)}
LOW_BYTES = slice(0 if sys.byteorder == "little" else 7, None, 8)


class ArrayLibrary:
    """Turns one library's arrays into `Tensor`s and back, and lends its allocator and stream.

    Errors in `wrap` are builtins whose text follows the argument's name: "is a sparse tensor; ...".
    """

    # Whether each array has a stream of its own, which `stream_of` gives.
    arrays_have_streams = False
    # Whether it has the outputs' memory beforehand. A replay then takes their addresses too.
    gives_outputs = False
    # What a call on a tracked array does, and `out=` cannot.
    instead_of_out = "record a gradient, and an input requires one"

    def for_type(self, kind: type) -> "ArrayLibrary":
        """The library for one class of array. Raises `TypeError` for a class it must refuse."""
        return self

    def among(self, libraries: Sequence["ArrayLibrary"]) -> "ArrayLibrary":
        """Whose arrays a call's results are, if its inputs are these, and this is the first."""
        return self

    def wrap(self, array: Any) -> Tensor:
        """View an array, for the length of a call, without copying it."""
        raise NotImplementedError

    def wrap_uniform(self, arrays: Sequence[Any]) -> UniformList | None:
        """A list that differs from its first array in address alone, wrapped at once; else None."""
        return None

    def unwrap(self, tensor: Tensor) -> Any:
        """The caller's kind of array for a result."""
        return tensor.owner

    def alias(self, owner: Any) -> Any:
        """An owner of the same memory that keeps its shape and dtype, whatever this one does."""
        return owner

    def address(self, owner: Any) -> int:
        """Where an owner's memory is now."""
        raise NotImplementedError

    def view(self, tensor: Tensor) -> Any:
        """`tensor.data`. A backend's own library gives it for the other libraries' tensors too."""
        return default_library(tensor.place).view(tensor)

    def empty(self, place: Place, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
        """Allocate a contiguous array, or raise `MemoryError`."""
        raise NotImplementedError

    def shorten(self, tensor: Tensor, length: int) -> Tensor | None:
        """A tensor's first rows in the same memory, if that runs nothing on the device."""
        return None

    def stream(self, place: Place) -> int:
        """The handle of the library's current stream on a GPU."""
        raise NotImplementedError

    def stream_of(self, tensor: Tensor) -> int | None:
        """The stream on which the tensor's owner will be used; None if that is unknown."""
        return self.stream(tensor.place)

    def use_stream(self, stream: int) -> Callable[[], Any] | None:
        """Make a stream current, as a backend's own library can. Returns what undoes that."""
        raise NotImplementedError

    def writable(self, tensor: Tensor) -> bool:
        """Whether the tensor may be given as `out=`."""
        return True

    def mark_written(self, tensor: Tensor) -> None:
        """Tell the library that an `out=` array has changed."""

    def wants_determinism(self) -> bool:
        """Whether the program has told the library to use only repeatable algorithms."""
        return False

    def watcher(self, op: Any, arrays: Sequence[Any]) -> Callable[..., Any] | None:
        """What must take a call over, as `(op, arrays, attrs, out)`, for a tracer or the like.

        `RawArrays.matcher` must fail whenever this would give one.
        """
        return None

    def needs_gradient(self, array: Any) -> bool:
        """Whether the library's autograd would record an op on the array."""
        return False

    def differentiate(self, op: Any, arrays: Sequence[Any], attrs: Any, replay: Any = None) -> Any:
        """Run an op inside the library's autograd. `replay()` may give its results sooner."""
        raise NotImplementedError("an input requires a gradient, which cannot be computed")

    def raw_arrays(self, place: Place) -> "RawArrays | None":
        """How generated code can handle the library's arrays without `wrap`, if it can."""
        return None


class RawArrays:
    """A library's arrays in one place, through functions that cost as little as can be."""

    # An array's address, and the current stream's handle.
    address: Callable[[Any], int]
    stream: Callable[[], int]
    out_of_memory: type[Exception] = MemoryError
    # An array with a lower address needs a closer look.
    lowest_address = 0
    # Whether an array is its own `Tensor.data`.
    are_views = False

    def allocator(self, shape: tuple[int, ...], dtype: np.dtype) -> Callable[[], Any]:
        """A function that gives a new array at each call."""
        raise NotImplementedError

    def matcher(self, arrays: Sequence[Any], any_shape: bool) -> Callable[..., bool] | None:
        """A test of whether other objects are contiguous and like these distinct arrays.

        They may differ in address and, if `any_shape`, in their sizes.
        """
        raise NotImplementedError

    def gradient_test(self, arrays: Sequence[Any]) -> Callable[[], bool] | None:
        """A test of whether autograd must see a call on such arrays now; None if it never must."""
        return None


class LibraryOfType(dict[type, ArrayLibrary]):
    """The library that handles each type of array; a `TypeError` for a type that is no array."""

    def __missing__(self, kind: type) -> ArrayLibrary:
        packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
        module = next((MODULE_OF_PACKAGE[p] for p in packages if p in MODULE_OF_PACKAGE), "python")
        library = self[kind] = load_library(module).for_type(kind)
        return library


LIBRARY_OF = LibraryOfType()


def load_library(module: str) -> ArrayLibrary:
    return imported(f"opframe.interop.{module}").LIBRARY


@functools.cache
def default_library(place: Place) -> ArrayLibrary:
    """Whose allocator and stream serve a call that has no array library's to use."""
    backend = BACKENDS[place.backend]
    backend.require(place)  # It says what is missing, so it comes before the library's import.
    return load_library(backend.array_library)


def wrap(array: Any) -> Tensor:
    """Any accepted kind of array as a `Tensor` over the same memory."""
    return LIBRARY_OF[type(array)].wrap(array)


def held(tensor: Tensor) -> Tensor:
    """A tensor for the user to keep, by when its owner may have been reshaped, moved or freed."""
    library, owner = tensor.library, tensor.library.alias(tensor.owner)
    strides = tensor.byte_strides
    return Tensor(library, tensor.place, tensor.shape, tensor.dtype, owner, byte_strides=strides)


def held_as(array: Any, dtype: np.dtype) -> Tensor:
    """A tensor to keep of an array that is the `data` of one with this dtype."""
    tensor = held(wrap(array))
    tensor.dtype = dtype
    return tensor


def holds_gradient(value: Any) -> bool:
    """Whether reading a value as plain numbers would cut an array in it off from its autograd."""
    if isinstance(value, (list, tuple)):
        return not NUMBERS.issuperset(map(type, value)) and any(map(holds_gradient, value))
    return hasattr(value, "requires_grad") and LIBRARY_OF[type(value)].needs_gradient(value)


def if_aligned(first: Tensor, arrays: Sequence[Any], pointers: list[int]) -> UniformList | None:
    """The list, unless an address is null or off the dtype's alignment. No loop is in Python."""
    low_bytes = struct.pack(f"{len(pointers)}N", *pointers)[LOW_BYTES]
    misaligned = low_bytes.translate(None, ALIGNED_BYTES[first.dtype.alignment])
    return UniformList(first, arrays, pointers) if all(pointers) and not misaligned else None


def if_uniform(first: Tensor, arrays: Sequence[Any], traits: Any) -> UniformList | None:
    """`wrap_uniform` for a library whose arrays are alike when `traits(array)` is the same."""
    if first.byte_strides is not None or len(set(map(type, arrays))) > 1:
        return None
    kinds = list(map(traits, arrays))
    if kinds.count(kinds[0]) < len(kinds):
        return None
    return if_aligned(first, arrays, list(map(first.library.address, arrays)))


def matcher_by_traits(
    kind: type, arrays: Sequence[Any], any_shape: bool, *traits: str
) -> Callable[..., bool] | None:
    """`RawArrays.matcher` for a class that has NumPy's attributes, and perhaps other `traits`."""
    if any(type(array) is not kind for array in arrays):
        return None
    read = attrgetter("dtype", "flags.c_contiguous", *traits, *["shape"] * (not any_shape))
    wanted = list(map(read, arrays))

    def matches(*others: Any) -> bool:
        for other in others:
            if type(other) is not kind:
                return False
        return list(map(read, others)) == wanted

    return matches

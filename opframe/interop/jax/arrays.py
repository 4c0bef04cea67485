"""JAX arrays. They cross by DLPack, which also keeps them from being donated while we read them.

JAX cannot be told to wait for our work, so on a GPU we wait for it ourselves before JAX gets any
memory back, be it a result, an input or scratch.
"""

import functools
import os
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ...core import dlpack
from ...core.backend import BACKENDS
from ...core.dtypes import DTYPES, STANDARD
from ...core.first_use import imported
from ...core.library import ArrayLibrary
from ...core.place import CPU, Place
from ...core.tensor import Tensor
from ...dispatch.namespace import leaves
from ..foreign import BorrowedBuffer, Foreign
from ..numpy import CONVERTIBLE
from .allocator import allocator
from .versions import trace_state

# JAX has no current stream, so its calls use CUDA's default one.
STREAM = 0
with jax.core.eval_context():
    NO_TRANSFORM = trace_state()


class JaxBuffer(BorrowedBuffer):
    """`fresh` marks memory that we allocated and that the caller has not seen yet."""

    def __init__(self, array: Any, capsule: Any, contents: dlpack.Contents, fresh: bool) -> None:
        super().__init__(array, capsule, contents, STREAM)
        self.fresh = fresh
        self.process = None if BACKENDS[contents.place.backend].on_host else os.getpid()

    def finish(self) -> None:
        if self.process and self.process == os.getpid():
            place = self.contents.place
            BACKENDS[place.backend].finish_default_stream(place)  # A sync.

    __del__ = finish


class Jax(Foreign):
    """The arrays on one of JAX's devices that are `committed` to it, or those that are not."""

    arrays_have_streams = False

    def __init__(self, device: Any, committed: bool) -> None:
        self.device, self.committed = device, committed

    def among(self, libraries: Sequence[ArrayLibrary]) -> ArrayLibrary:
        return next((one for one in libraries if type(one) is Jax and one.committed), self)

    def lend(self, array: Any, fresh: bool) -> Tensor:
        # A sync, which also raises the error of a computation that failed.
        capsule = dlpack.request(array.block_until_ready(), None)
        return self.borrow(JaxBuffer(array, capsule, dlpack.read(capsule), fresh))

    def empty(self, place: Place, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
        # Nothing else has the array, so no capsule is needed to hold it.
        array = allocator(shape, dtype, self.device, self.committed)()
        address = array.unsafe_buffer_pointer() if array.size else 0
        contents = dlpack.Contents(place, shape, dtype, address, None, False)
        return Tensor(self, place, shape, dtype, JaxBuffer(array, None, contents, True), address)

    def stream(self, place: Place) -> int:
        return STREAM

    def writable(self, tensor: Tensor) -> bool:
        return tensor.owner.fresh


class AnyDevice(ArrayLibrary):
    """Hands each array to the library of its device."""

    def for_type(self, kind: type) -> ArrayLibrary:
        if issubclass(kind, jax.core.Tracer):
            return TRACED
        if hasattr(kind, "__array__") and not hasattr(kind, "devices"):  # JAX's NumPy constants.
            return CONVERTIBLE
        if not hasattr(kind, "__dlpack__"):
            raise TypeError(f"must be an array or a list of numbers, got {kind.__name__}")
        return self

    def wrap(self, array: Any) -> Tensor:
        if array.is_deleted():
            raise ValueError("has been deleted or donated")
        device, *others = array.devices()
        if others:
            return TRACED.wrap(array)
        if device.platform != "cpu" and array.sharding.memory_kind != "device":
            raise ValueError(
                f"is in {array.sharding.memory_kind} memory; move it with "
                "jax.device_put(array, array.sharding.with_memory_kind('device'))"
            )
        return on_device(device, array.committed).lend(array, fresh=False)

    def unwrap(self, tensor: Tensor) -> Any:
        tensor.owner.finish()
        array = tensor.owner.array
        if tensor.dtype.itemsize < 8 or trace_state() == NO_TRANSFORM:
            return array
        # Inputs that a transformed function closes over are no tracers, but JAX's rule holds.
        dtype = jax.dtypes.canonicalize_dtype(tensor.dtype)
        with jax.core.eval_context(), jax.enable_x64(True):
            return array.astype(dtype)


class Traced(ArrayLibrary):
    """Tracers, and arrays on several devices. They have no one buffer, and count as tracked."""

    instead_of_out = "be given with JAX arrays, which never change; use the result"

    def wrap(self, array: Any) -> Tensor:
        if array.dtype not in STANDARD:
            raise TypeError(f"has dtype {array.dtype}; opframe knows {', '.join(DTYPES)}")
        return Tensor(self, CPU, (), STANDARD[array.dtype], array, tracked=True)

    def address(self, owner: Any) -> int:
        raise TypeError("this JAX array is traced or on several devices, so it has no one buffer")

    def differentiate(self, op: Any, arrays: Sequence[Any], attrs: Any, replay: Any = None) -> Any:
        if any(isinstance(array, jax.core.Tracer) for array in leaves(arrays)):
            return imported("opframe.interop.jax.rules").bind(op, arrays, attrs)
        return imported("opframe.interop.jax.spread").run(op, arrays, attrs)


on_device = functools.cache(Jax)
LIBRARY, TRACED = AnyDevice(), Traced()

"""JAX arrays. They cross by DLPack, which also keeps them from being donated while we read them.

JAX cannot be told to wait for our work, so on a GPU we wait for it ourselves before JAX gets any
memory back, be it a result, an input or scratch.
"""

import functools
import os
from typing import Any

import jax
import numpy as np

from ...core import dlpack
from ...core.backend import BACKENDS
from ...core.library import ArrayLibrary
from ...core.place import Place
from ...core.tensor import Tensor
from ..foreign import BorrowedBuffer, Foreign

# JAX has no current stream, so its calls use CUDA's default one.
STREAM = 0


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
    """The arrays on one of JAX's devices."""

    arrays_have_streams = False

    def __init__(self, device: Any) -> None:
        self.device = device

    def lend(self, array: Any, fresh: bool) -> Tensor:
        # A sync, which also raises the error of a computation that failed.
        capsule = dlpack.request(array.block_until_ready(), None)
        return self.borrow(JaxBuffer(array, capsule, dlpack.read(capsule), fresh))

    def empty(self, place: Place, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
        try:
            allocate = allocator(shape, dtype, self.device)
            if not (jax.debug_nans.value or jax.debug_infs.value):
                return self.lend(allocate(), fresh=True)
            # JAX would look for NaN in the new memory, and keep the host copy that it makes.
            with jax.debug_nans(False), jax.debug_infs(False):
                return self.lend(allocate(), fresh=True)
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" in str(error) or "Out of memory" in str(error):
                raise MemoryError from None
            raise

    def stream(self, place: Place) -> int:
        return STREAM

    def writable(self, tensor: Tensor) -> bool:
        return tensor.owner.fresh


class AnyDevice(ArrayLibrary):
    """Hands each array to the library of its device."""

    def for_type(self, kind: type) -> ArrayLibrary:
        if issubclass(kind, jax.core.Tracer):
            raise TypeError(
                "is a JAX tracer, which has no values; call opframe outside jax.jit, jax.grad and "
                "jax.vmap, or on NumPy arrays inside jax.pure_callback"
            )
        if not hasattr(kind, "__dlpack__"):
            raise TypeError(f"must be an array or a list of numbers, got {kind.__name__}")
        return self

    def wrap(self, array: Any) -> Tensor:
        if array.is_deleted():
            raise ValueError("has been deleted or donated")
        device, *others = array.devices()
        if others:
            raise ValueError(
                f"is spread over {1 + len(others)} devices; pass one of its .addressable_shards"
            )
        if device.platform != "cpu" and array.sharding.memory_kind != "device":
            raise ValueError(
                f"is in {array.sharding.memory_kind} memory; move it with "
                "jax.device_put(array, array.sharding.with_memory_kind('device'))"
            )
        return on_device(device).lend(array, fresh=False)

    def unwrap(self, tensor: Tensor) -> Any:
        tensor.owner.finish()
        return tensor.owner.array


on_device = functools.cache(Jax)


@functools.lru_cache(maxsize=256)
def allocator(shape: tuple[int, ...], dtype: np.dtype, device: Any) -> Any:
    """A compiled function that gives a new array at each call, 64-bit dtypes included."""
    make = functools.partial(jax.lax.empty, shape, dtype)
    with jax.enable_x64(True):
        sharding = jax.sharding.SingleDeviceSharding(device)
        return jax.jit(make, out_shardings=sharding).lower().compile()


LIBRARY = AnyDevice()

"""New JAX arrays for kernels to write. JAX makes arrays only by running a compiled program."""

import functools
from concurrent.futures import ThreadPoolExecutor
from math import prod
from typing import Any

import jax
import numpy as np

# Running a program costs more than the rest of a small call, so one run makes several such arrays.
SMALL_BYTES, SMALL_AT_ONCE = 1 << 15, 8


class Allocator:
    """Gives a finished array at each call, 64-bit dtypes included."""

    def __init__(
        self, shape: tuple[int, ...], dtype: np.dtype, device: Any, committed: bool
    ) -> None:
        count = SMALL_AT_ONCE if prod(shape) * dtype.itemsize <= SMALL_BYTES else 1
        # A new thread is outside the caller's mesh, trace and settings.
        with ThreadPoolExecutor(1) as thread:
            self.program = thread.submit(compiled, shape, dtype, device, committed, count).result()
        self.spare: list[Any] = []

    def __call__(self) -> Any:
        try:
            return self.spare.pop()
        except IndexError:
            pass
        try:
            # JAX would look for NaN in the new memory, and keep the host copy that it makes.
            with jax.debug_nans(False), jax.debug_infs(False), jax.disable_jit(False):
                first, *others = jax.block_until_ready(self.program())
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" in str(error) or "Out of memory" in str(error):
                raise MemoryError from None
            raise
        self.spare += others
        return first


def compiled(
    shape: tuple[int, ...], dtype: np.dtype, device: Any, committed: bool, count: int
) -> Any:
    def empty() -> list[Any]:
        return [jax.lax.empty(shape, dtype) for _ in range(count)]

    placed = {"out_shardings": jax.sharding.SingleDeviceSharding(device)} if committed else {}
    with jax.enable_x64(True), jax.disable_jit(False), jax.default_device(device):
        return jax.jit(empty, **placed).lower().compile()


allocator = functools.lru_cache(maxsize=256)(Allocator)

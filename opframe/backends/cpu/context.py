"""What a CPU kernel gets as `ctx`."""

import os
import sys
from typing import Any, Self

import numpy as np

from ...core.library import default_library
from ...core.tensor import Tensor
from ...dispatch.context import DeviceContext
from . import float_mode, pool
from .thread_count import thread_count

# Below this many bytes, waking a thread costs more than its share of the zeroing saves.
ZERO_GRAIN = 1 << 21
# From this many bytes, memory comes from the system already zero, and a sparse result need not
# touch it all.
FRESH_PAGES = 1 << 25


def physical_memory() -> int:
    if sys.platform == "win32":  # It never promises memory that it lacks.
        return sys.maxsize
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def zero_range(start: int, stop: int, memory: np.ndarray) -> None:
    memory[start:stop].fill(0)


class CPUContext(DeviceContext):
    """A `DeviceContext` with a pool of threads."""

    __slots__ = ("_restore",)
    capacity = physical_memory()

    parallel_for = staticmethod(pool.parallel_for)

    def __enter__(self) -> Self:
        self._restore = float_mode.use_ieee()
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if self._restore:
            self._restore()

    @property
    def threads(self) -> int:
        """The most ranges that `parallel_for` runs at once."""
        return thread_count()

    def zero(self, tensor: Tensor) -> None:
        if tensor.size < 4096:
            tensor.data.fill(0)
        else:  # As bytes, it is a memset.
            memory = tensor.data.reshape(-1).view(np.uint8)
            pool.parallel_for(zero_range, memory.size, memory, grain=ZERO_GRAIN)

    def allocate_zeros(self, shape: Any, dtype: np.dtype) -> Tensor:
        tensor = self.allocate(shape, dtype)
        if tensor.nbytes >= FRESH_PAGES and tensor.library is default_library(tensor.place):
            library = tensor.library
            del tensor  # It has shown that the size fits, and must not be held beside the result.
            return library.wrap(np.zeros(shape, dtype))
        self.zero(tensor)
        return tensor

    def copy(self, target: Tensor, source: Tensor) -> None:
        np.copyto(target.data, source.data)

"""Guard bands around, and poison in, the memory that kernels get from their context.

Each backend mixes `Guarded` into a second context class, so unguarded calls pay nothing for it.
"""

import math
from typing import Any, ClassVar

import numpy as np

from ..core.dtypes import DTYPES, HELD_AS_BYTES
from ..core.tensor import Tensor

# A multiple of every allocator's alignment, so that kernels take the paths they take unguarded.
BAND_BYTES = 2048
# Tiny as a float, so that adding anything to it shows.
BAND = 0xA5
OVERRUN = "the kernel wrote outside its memory, at byte {0} of a buffer of {1} bytes"


class Guarded:
    """What the backends' guarded contexts share."""

    poison: ClassVar[int]

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # Each buffer, after the bytes that hold it and its bands.
        self.banded: list[tuple[Tensor, Tensor]] = []

    def fill(self, tensor: Tensor, byte: int) -> None:
        raise NotImplementedError

    def inspect(self, whole: Tensor, tensor: Tensor) -> None:
        """Note any change to the bands of `whole`, for `take_overruns`."""
        raise NotImplementedError

    @staticmethod
    def take_overruns() -> list[str]:
        """Every write outside a buffer that guarded calls have made, once."""
        raise NotImplementedError

    def allocate(self, shape: Any, dtype: np.dtype) -> Tensor:
        allocate = super().allocate  # type: ignore[misc]
        tensor = allocate(shape, dtype)
        # A slice of a larger array would change what the other libraries' autograd allows.
        if tensor.view is tensor.owner:
            nbytes = tensor.nbytes
            del tensor
            whole = allocate((nbytes + 2 * BAND_BYTES,), DTYPES["uint8"])
            self.fill(whole, BAND)
            inside, address = view(whole.data, shape, dtype, BAND_BYTES), whole.ptr + BAND_BYTES
            tensor = Tensor(whole.library, whole.place, shape, dtype, inside, address, inside)
            self.banded.append((whole, tensor))
        if tensor.size:
            self.fill(tensor, self.poison)
        return tensor

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        try:
            while self.banded:
                self.inspect(*self.banded.pop())
        finally:
            super().__exit__(kind, error, traceback)  # type: ignore[misc]


def view(
    memory: Any,
    shape: tuple[int, ...],
    dtype: np.dtype,
    offset: int,
    strides: tuple[int, ...] | None = None,
) -> Any:
    """An array over the bytes of a NumPy or CuPy array, with any offset and strides."""
    strides = strides if math.prod(shape) else None
    if isinstance(memory, np.ndarray):
        return np.ndarray(shape, dtype, memory, offset, strides)
    return type(memory)(shape, HELD_AS_BYTES.get(dtype, dtype), memory.data + offset, strides)

"""Every ordered dtype as a signed integer key that compares as the value does, on the CPU.

Loops see only an element's bits, so one compiled loop serves all dtypes of a width. They are told
the dtype's `order`: SIGNED, UNSIGNED, or for a float the bits of infinity. `-0.` and `0.` share a
key, and every NaN has the largest key of its width.
"""

from typing import Any

import numpy as np

from . import simd
from .loops import subroutine

SIGNED, UNSIGNED = 0, -1
INFINITY = {"float16": 0x7C00, "bfloat16": 0x7F80, "float32": 0x7F80 << 16, "float64": 0x7FF << 52}
BITS: dict[int, np.dtype] = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}


def order_of(dtype: np.dtype) -> int:
    return INFINITY.get(dtype.type.__name__, UNSIGNED if dtype.kind == "u" else SIGNED)


def as_bits(array: np.ndarray) -> np.ndarray:
    return array.view(BITS[array.itemsize])


@subroutine
def key_of(bits: Any, order: int, itemsize: int) -> Any:
    """For a single element or a vector."""
    top = (1 << 8 * itemsize - 1) - 1
    if order <= SIGNED:
        return bits ^ (~top & order)
    magnitude = bits & top
    key = simd.where(bits < 0, (bits & 0) - magnitude, magnitude)
    return simd.where(magnitude > order, top, key)

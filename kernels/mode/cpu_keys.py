"""Every dtype as a signed integer key that compares as the value does.

The loops see only an element's bits, so one compiled loop serves all dtypes of a size. They are
told the bits of `infinity`, or 0 for integers. `-0.` and `0.` share a key, and every NaN has the
largest key there is.
"""

from typing import Any

import numpy as np

from opframe import half

from ..common import simd
from ..common.loops import loop, subroutine

INFINITY = {
    "float16": 0x7C00,
    "bfloat16": 0x7F80,
    "float32": 0x7F80 << 16,
    "float64": 0x7FF << 52,
    "int32": 0,
    "int64": 0,
}
BITS: dict[int, np.dtype] = {2: np.dtype(np.int16), 4: np.dtype(np.int32), 8: np.dtype(np.int64)}


@subroutine
def key_of(bits: Any, infinity: int, itemsize: int) -> Any:
    """For a single element or a vector."""
    if not infinity:
        return bits
    top = (1 << 8 * itemsize - 1) - 1
    magnitude = bits & top
    key = simd.where(bits < 0, (bits & 0) - magnitude, magnitude)
    return simd.where(magnitude > infinity, top, key)


@subroutine
def hash_of(key: int, multiplier: int, shift: int) -> Any:
    """The top `64 - shift` bits of the product, which depend on every bit of the key."""
    return np.int64(np.uint64(key * multiplier) >> np.uint64(shift))


@loop
def last_position(row: np.ndarray, key: int, infinity: int) -> int:
    """Where `key`, which must be in `row`, last occurs."""
    lanes, size, end = simd.lanes(row), simd.itemsize(row), len(row)
    while end >= lanes:
        if simd.bitmask(key_of(simd.load(row, end - lanes), infinity, size) == key):
            break
        end -= lanes
    while key_of(np.int64(half.load(row, end - 1)), infinity, size) != key:
        end -= 1
    return end - 1

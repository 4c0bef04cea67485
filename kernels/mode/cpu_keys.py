"""Hashing a key, and finding it in a row."""

from typing import Any

import numpy as np

from opframe import half

from ..common import simd
from ..common.keys import key_of
from ..common.loops import loop, subroutine


@subroutine
def hash_of(key: int, multiplier: int, shift: int) -> Any:
    """The top `64 - shift` bits of the product, which depend on every bit of the key."""
    return np.int64(np.uint64(key * multiplier) >> np.uint64(shift))


@loop
def last_position(row: np.ndarray, key: int, order: int) -> int:
    """Where `key`, which must be in `row`, last occurs."""
    lanes, size, end = simd.lanes(row), simd.itemsize(row), len(row)
    while end >= lanes:
        if simd.bitmask(key_of(simd.load(row, end - lanes), order, size) == key):
            break
        end -= lanes
    while key_of(np.int64(half.load(row, end - 1)), order, size) != key:
        end -= 1
    return end - 1

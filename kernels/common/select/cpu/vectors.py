"""A row's keys, a vector at a time. They are int32 or int64, whatever the elements' width."""

from typing import Any

import numpy as np

from opframe.half import load, store

from ... import simd
from ...keys import BITS, key_of
from ...loops import count_ones, inlined, trailing_zeros

# The most keys in a vector. An array of keys has room for two vectors past its last.
LANES = 16
PADDING = 2 * LANES


def key_dtype(itemsize: int) -> np.dtype:
    return BITS[8 if itemsize == 8 else 4]


@inlined
def keys_at(bits: np.ndarray, i: int, order: int, like: np.ndarray) -> Any:
    """The keys from `bits[i]`, as a vector of `like`. It may reach past the array's end."""
    return key_of(simd.load_as(like, bits, i), order, simd.itemsize(bits))


@inlined
def write_keys(bits: np.ndarray, start: int, stop: int, order: int, keys: np.ndarray) -> int:
    """Gives how many of them are the greatest key, which among floats is NaN's."""
    tops = 0
    for i in range(start, stop, simd.lanes(keys)):
        vector = keys_at(bits, i, order, keys)
        simd.store(keys, i - start, vector)
        tops += count_ones(
            simd.bitmask(vector == simd.greatest(bits)) & simd.first_lanes(keys, stop - i)
        )
    return tops


@inlined
def find(bits: np.ndarray, start: int, stop: int, order: int, key: int, like: np.ndarray) -> int:
    """The first position from `start` that has `key`, which is `stop` or more if there is none."""
    for i in range(start, stop, simd.lanes(like)):
        found = simd.bitmask(keys_at(bits, i, order, like) == key)
        if found:
            return i + trailing_zeros(found)
    return stop


@inlined
def is_ascending(keys: np.ndarray, count: int) -> bool:
    for i in range(0, count - 1, simd.lanes(keys)):
        falls = simd.bitmask(simd.load(keys, i) > simd.load(keys, i + 1))
        if falls & simd.first_lanes(keys, count - 1 - i):
            return False
    return True


def aligned_vectors(count: int, dtype: np.dtype) -> np.ndarray:
    """Room for so many vectors, each of which is one cache line."""
    memory = np.empty((count + 1) * simd.VECTOR_BYTES, np.uint8)
    skipped = -memory.__array_interface__["data"][0] % simd.VECTOR_BYTES
    return memory[skipped : skipped - simd.VECTOR_BYTES].view(dtype)


@inlined
def interleave(bits: np.ndarray, start: int, length: int, vectors: np.ndarray) -> int:
    """Copy the rows from `bits[start]` into a lane each, and give how many there were."""
    lane, lanes = 0, simd.lanes(vectors)
    while lane < lanes and start < len(bits):
        for i in range(length):
            store(vectors, i * lanes + lane, load(bits, start + i))
        lane, start = lane + 1, start + length
    return lane

"""The best k of short rows, one row in each lane of a vector: a branchless insertion sort."""

import numpy as np

from opframe.half import load, store

from ... import simd
from ...keys import key_of
from ...loops import keep_small, loop
from .vectors import aligned_vectors, interleave, key_dtype


def select(
    rows: np.ndarray, order: int, flip: int, first: int, inner: int, k: int, *results: np.ndarray
) -> None:
    length = rows.shape[1]
    scratch = aligned_vectors(length + k, key_dtype(rows.itemsize))
    # The best keys lie right after their positions. A power of two apart, the two can evict each
    # other from AMD's first-level cache.
    split = len(scratch) // (length + k) * k
    arrays = scratch[:split], scratch[split:], *results
    insert_rows(rows.reshape(-1), order, flip, first, length, inner, k, *arrays)


@loop
def insert_rows(
    bits: np.ndarray,
    order: int,
    flip: int,
    first: int,
    length: int,
    inner: int,
    k: int,
    positions: np.ndarray,
    keys: np.ndarray,
    out: np.ndarray,
    indices: np.ndarray,
) -> None:
    """`keys` has a vector for each element, and the best take over its start."""
    keep_small()
    lanes = simd.lanes(keys)
    outer, column = divmod(first, inner)
    for start in range(0, len(bits), length * lanes):
        taken = interleave(bits, start, length, keys)
        for i in range(length):
            key = key_of(simd.load(keys, i * lanes), order, simd.itemsize(bits)) ^ flip
            position = simd.full(keys, i)
            # What goes to `place`, unless a key before it must move down to there.
            place, held, held_position = i * lanes, key, position
            if i >= k:
                place = (k - 1) * lanes
                last, last_position = simd.load(keys, place), simd.load(positions, place)
                held = simd.where(key < last, key, last)
                held_position = simd.where(key < last, position, last_position)
            while place:
                before = simd.load(keys, place - lanes)
                before_position = simd.load(positions, place - lanes)
                moves = key < before
                simd.store(keys, place, simd.where(before < held, held, before))
                simd.store(positions, place, simd.where(moves, before_position, held_position))
                held = simd.where(key < before, key, before)
                held_position = simd.where(moves, position, before_position)
                place -= lanes
            simd.store(keys, 0, held)
            simd.store(positions, 0, held_position)
        for lane in range(taken):
            for j in range(k):
                at, place = load(positions, j * lanes + lane), (outer * k + j) * inner + column
                store(indices, place, at)
                store(out, place, load(bits, start + lane * length + at))
            outer, column = (outer + 1, 0) if column + 1 == inner else (outer, column + 1)

"""A stable quicksort in vectors, which leaves alone the parts that hold no wanted rank."""

import random
from typing import Any

import numpy as np

from opframe.half import load, store

from ... import simd
from ...loops import keep_small, subroutine

# Up to this many vectors of keys, comparing all pairs is quicker than splitting them.
FEW_VECTORS = 2
MAX_FEW = 32
MAX_DEPTH = 64
# Pivots are drawn by a secret, so that no input can be built to be slow. No result depends on it.
SEED = random.SystemRandom().getrandbits(62)
MULTIPLIER = 0x5851F42D4C957F2D
FRACTION_BITS = 21


@subroutine
def partial_sort(
    keys: np.ndarray,
    positions: np.ndarray,
    spare: np.ndarray,
    count: int,
    spans: np.ndarray,
    seed: int,
) -> None:
    """Put the wanted ranks of `keys[:count]` in place, with the others on their right sides.

    `spans` holds the first and the last rank of each wanted run, ascending. `positions` move with
    their keys, unless that array is empty. `spare` is as long as `keys`.
    """
    keep_small()
    stops = simd.scratch(spans, MAX_DEPTH)
    store(stops, 0, count)
    start, depth, span = 0, 0, 0
    while depth >= 0 and span < len(spans):
        stop = load(stops, depth)
        if load(spans, span + 1) < start:
            span += 2
        elif load(spans, span) >= stop:
            start, depth = stop, depth - 1
        elif stop - start <= FEW_VECTORS * simd.lanes(keys):
            sort_few(keys, positions, spare, start, stop)
            start, depth = stop, depth - 1
        else:
            seed = (seed ^ seed >> 29) * MULTIPLIER + 1
            pivot = median_of_three(keys, start, stop, seed)
            middle = start
            if pivot > ~simd.greatest(keys):
                middle = split(keys, positions, spare, start, stop, pivot - 1)
            if middle == start:  # No key is less, so the pivot's copies are done once they lead.
                start = split(keys, positions, spare, start, stop, pivot)
            else:
                depth += depth < MAX_DEPTH - 1  # Forgetting a boundary costs only work.
                store(stops, depth, middle)


@subroutine
def median_of_three(keys: np.ndarray, start: int, stop: int, seed: int) -> Any:
    mask, count = (1 << FRACTION_BITS) - 1, stop - start
    a = load(keys, start + ((seed >> 1 & mask) * count >> FRACTION_BITS))
    b = load(keys, start + ((seed >> 1 + FRACTION_BITS & mask) * count >> FRACTION_BITS))
    c = load(keys, start + ((seed >> 1 + 2 * FRACTION_BITS & mask) * count >> FRACTION_BITS))
    return np.int64(simd.where((a < b) == (b < c), b, simd.where((a < b) == (a < c), c, a)))


@subroutine
def split(
    keys: np.ndarray, positions: np.ndarray, spare: np.ndarray, start: int, stop: int, pivot: int
) -> int:
    """Move the keys above `pivot` behind the others, and give the place where they begin."""
    keep_small()
    lanes, middle = simd.lanes(keys), start
    for values in (positions, keys):
        if not len(values):
            continue
        following = simd.load(values, stop)  # Whole vectors are stored, so it must be put back.
        middle, moved = start, 0
        for i in range(start, stop, lanes):
            vector, present = simd.load(values, i), simd.first_lanes(keys, stop - i)
            above = simd.bitmask(simd.load(keys, i) > pivot) & present
            middle = simd.store_where(values, middle, vector, above ^ present)
            moved = simd.store_where(spare, moved, vector, above)
        for i in range(0, moved, lanes):
            simd.store(values, middle + i, simd.load(spare, i))
        simd.store(values, stop, following)
    return middle


@subroutine
def sort_few(
    keys: np.ndarray, positions: np.ndarray, spare: np.ndarray, start: int, stop: int
) -> None:
    """A key's place is the number of smaller keys, plus that of the equal ones before it."""
    keep_small()
    smaller, taken = simd.scratch(keys, MAX_FEW), simd.scratch(keys, MAX_FEW)
    lanes, zeros = simd.lanes(keys), simd.full(keys, 0)
    for i in range(0, stop - start, lanes):
        vector, counts = simd.load(keys, start + i), zeros
        for j in range(start, stop):
            counts = counts + simd.where(vector > load(keys, j), 1, zeros)
        simd.store(smaller, i, counts)
    for values in (positions, keys):
        if not len(values):
            continue
        for i in range(0, stop - start, lanes):
            simd.store(spare, i, simd.load(values, start + i))
            simd.store(taken, i, zeros)
        for i in range(stop - start):
            first = load(smaller, i)
            store(values, start + first + load(taken, first), load(spare, i))
            store(taken, first, load(taken, first) + 1)

"""Short rows are sorted side by side, one in each lane of a vector, by a sorting network."""

import functools

import numpy as np

from opframe.half import load, store

from ... import simd
from ...keys import SIGNED, key_of
from ...loops import keep_small, loop
from .. import Ranks
from .sides import Sides, count_values, ranks_of, rules_of
from .vectors import aligned_vectors, interleave, key_dtype


def find_sides(rows: np.ndarray, order: int, ranks: Ranks, sides: Sides) -> None:
    length, dtype = rows.shape[1], key_dtype(rows.itemsize)
    lanes = simd.VECTOR_BYTES // dtype.itemsize
    arrays = np.array(ranks.q, np.float64), network(length, lanes)
    keys = aligned_vectors(length + 1, dtype)
    sort_rows(rows.reshape(-1), length, order, *arrays, *rules_of(ranks), keys, *sides)


@functools.cache
def network(length: int, lanes: int) -> np.ndarray:
    """Batcher's odd-even merge sort, as pairs of places in an array of vectors."""
    pairs, run = [], 1
    while run < length:
        for gap in (run >> shift for shift in range(run.bit_length())):
            pairs += [
                (i, i + gap)
                for i in range(length - gap)
                if (i - gap % run) % (2 * gap) < gap and i // (2 * run) == (i + gap) // (2 * run)
            ]
        run *= 2
    return np.array(pairs, np.int16).reshape(-1) * np.int16(lanes)


@loop
def sort_rows(
    bits: np.ndarray,
    length: int,
    order: int,
    q: np.ndarray,
    pairs: np.ndarray,
    k: int,
    interpolation: int,
    nan: int,
    keys: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    fractions: np.ndarray,
) -> None:
    """`keys` is a vector for each position in the rows, and one for their counts of NaNs."""
    keep_small()
    lanes, top, zeros = simd.lanes(keys), simd.greatest(bits), simd.full(keys, 0)
    size, rows = length * lanes, lower.shape[1]
    for first in range(0, rows, lanes):
        taken = interleave(bits, first * length, length, keys)
        tops = zeros
        for i in range(0, size, lanes):
            vector = key_of(simd.load(keys, i), order, simd.itemsize(bits))
            simd.store(keys, i, vector)
            tops = tops + simd.where(vector == top, 1, zeros)
        simd.store(keys, size, tops if order > SIGNED else zeros)
        for pair in range(0, len(pairs), 2):
            i, j = load(pairs, pair), load(pairs, pair + 1)
            a, b = simd.load(keys, i), simd.load(keys, j)
            simd.overwrite(keys, i, simd.where(a < b, a, b))
            simd.store(keys, j, simd.where(a < b, b, a))
        for j in range(len(q)):
            nans, count, below, above, t = -1, 0, 0, 0, 0.0
            for lane in range(taken):
                if load(keys, size + lane) != nans:
                    nans = load(keys, size + lane)
                    count = count_values(length, nans, nan)
                    below, above, t = ranks_of(load(q, j), count, k, interpolation)
                store(lower[j], first + lane, load(keys, below * lanes + lane) if count else top)
                store(upper[j], first + lane, load(keys, above * lanes + lane) if count else top)
                store(fractions[j], first + lane, t)

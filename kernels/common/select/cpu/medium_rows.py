"""A row that fits the caches is copied as keys, which are partly sorted."""

import numpy as np

from opframe.half import load

from ... import simd
from ...keys import SIGNED
from ...loops import keep_small, loop
from .. import Ranks
from .partial_sort import SEED, partial_sort
from .sides import Sides, count_values, ranks_of, rules_of
from .vectors import PADDING, is_ascending, key_dtype, write_keys


def find_sides(rows: np.ndarray, order: int, ranks: Ranks, sides: Sides) -> None:
    q = np.array([ranks.q, sorted(ranks.q)], np.float64)
    keys = np.empty((2, rows.shape[1] + PADDING), key_dtype(rows.itemsize))
    spans = np.empty(q.size, np.int64)
    sort_rows(rows.reshape(-1), order, *q, *rules_of(ranks), SEED, *keys, spans, *sides)


@loop
def sort_rows(
    bits: np.ndarray,
    order: int,
    q: np.ndarray,
    ascending_q: np.ndarray,
    k: int,
    interpolation: int,
    nan: int,
    seed: int,
    keys: np.ndarray,
    spare: np.ndarray,
    spans: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    fractions: np.ndarray,
) -> None:
    keep_small()
    length, top = len(keys) - PADDING, simd.greatest(bits)
    for row in range(lower.shape[1]):
        tops = write_keys(bits, row * length, (row + 1) * length, order, keys)
        count = count_values(length, tops if order > SIGNED else 0, nan)
        for j in range(len(q)):
            spans[2 * j], spans[2 * j + 1], _ = ranks_of(ascending_q[j], count, k, interpolation)
        if not is_ascending(keys, length):
            partial_sort(keys, keys[:0], spare, length, spans, seed + row)
        for j in range(len(q)):
            below, above, fractions[j, row] = ranks_of(q[j], count, k, interpolation)
            lower[j, row] = load(keys, below) if count else top
            upper[j, row] = load(keys, above) if count else top

"""Rating a token's groups of experts, and closing all but the best, on the CPU."""

import numpy as np

from opframe.half import load, store

from ..common import simd
from ..common.keys import key_of
from ..common.loops import loop


@loop
def widen(logits: np.ndarray, merits: np.ndarray) -> None:
    for i in range(len(logits)):
        store(merits, i, load(logits, i))


@loop
def rate_groups(merits: np.ndarray, by_two: bool, ratings: np.ndarray) -> None:
    """`merits` has a row for each group of each token."""
    for group in range(len(merits)):
        first = second = merits.dtype.type(-np.inf)
        row, has_nan = merits[group], False
        for e in range(len(row)):
            x = load(row, e)
            lower = simd.where(x < first, x, first)
            second = simd.where(second > lower, second, lower)
            first = simd.where(first > x, first, x)
            has_nan |= x != x
        store(ratings, group, np.nan if has_nan else first + second if by_two else first)


@loop
def close_groups(
    start: int, stop: int, merits: np.ndarray, is_open: np.ndarray, order: int
) -> None:
    """Turns the open groups' bits into keys, and the others' into the least integer."""
    itemsize = simd.itemsize(merits)
    for group in range(start, stop):
        row, opened = merits[group], is_open[group]
        for e in range(len(row)):
            key = key_of(load(row, e), order, itemsize)
            store(row, e, simd.where(opened, key, -1 << 8 * itemsize - 1))

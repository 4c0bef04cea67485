"""The keys that each result lies between. Python calls the subroutines too, for a long row."""

from typing import NamedTuple, Self

import numpy as np

from ...loops import inlined
from .. import HIGHER, LOWER, NEAREST, SKIPPED, SPREADS, Ranks

NO_RANK = -1


class Sides(NamedTuple):
    """Each is (len(q), rows). A void row has NaN's key, and NaN for a fraction."""

    lower: np.ndarray
    upper: np.ndarray
    fractions: np.ndarray

    @classmethod
    def empty(cls, *shape: int) -> Self:
        return cls(np.empty(shape, np.int64), np.empty(shape, np.int64), np.empty(shape))


def rules_of(ranks: Ranks) -> tuple[int, int, int]:
    """`k`, `interpolation` and `nan`, as loops take them."""
    return NO_RANK if ranks.k is None else ranks.k, ranks.interpolation, ranks.nan


@inlined
def count_values(length: int, nans: int, nan: int) -> int:
    """How many values a row has, or 0 if it is void."""
    if nan == SKIPPED:
        return length - nans
    return 0 if nans and nan == SPREADS else length


@inlined
def ranks_of(q: float, count: int, k: int, interpolation: int) -> tuple[int, int, float]:
    """The ranks of the two values that a result lies between, and the fraction of `q`'s rank.

    A void row's are -1, and its fraction is NaN.
    """
    if not count:
        return -1, -1, np.nan
    if k != NO_RANK:
        return k, k, 0.0
    rank = q * (count - 1)
    below = int(rank)
    t = rank - below
    above = below + (t > 0)
    if interpolation == NEAREST:
        interpolation = HIGHER if t > 0.5 or (t == 0.5 and below & 1 == 1) else LOWER
    if interpolation == LOWER:
        return below, below, t
    return above if interpolation == HIGHER else below, above, t

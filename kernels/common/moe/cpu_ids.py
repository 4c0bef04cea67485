"""Ids, slots and counts of any integer type, as the int64 that the routing loops work in."""

import numpy as np

from opframe.half import load

from ..loops import subroutine


@subroutine
def number_at(ids: np.ndarray, i: int) -> int:
    """A uint64 that is too large stays too large, and does not become -1."""
    value = load(ids, i)
    return 2**63 - 1 if value > 0 > np.int64(value) else np.int64(value)  # type: ignore[return-value]

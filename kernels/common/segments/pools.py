"""The ways to reduce a segment. Compiled code knows each by its position."""

from typing import Any

import numpy as np

POOLS = ("SUM", "MEAN", "MAX", "MIN")
SUM, MEAN, MAX, MIN = range(len(POOLS))
# Not a pooltype: the number of a segment's rows.
COUNT = len(POOLS)


def widened(dtype: np.dtype) -> Any:
    """The scalar type that sums are kept in: `Widened` of pools.cuh."""
    return np.uint64 if dtype == np.uint64 else np.int64 if dtype.kind in "biu" else np.float64


def factor(alpha: int | float, dtype: np.dtype) -> Any:
    """`alpha` as a `widened` scalar. For integers it wraps, as their products do."""
    wide = widened(dtype)
    if wide is np.float64:
        return wide(alpha)
    return np.uint64(alpha != 0 if dtype.kind == "b" else int(alpha) % 2**64).view(wide)

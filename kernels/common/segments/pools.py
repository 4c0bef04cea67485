"""The ways to reduce a segment. Compiled code knows each by its position."""

import functools
from typing import Any

import numpy as np

POOLS = ("SUM", "MEAN", "MAX", "MIN")
SUM, MEAN, MAX, MIN = range(len(POOLS))


@functools.cache
def read_as(dtype: np.dtype, pool: int) -> np.dtype:
    """What kernels see: a complex number as its parts and, as sums wrap, no unsigned terms."""
    if dtype.kind == "c":
        return np.dtype(f"f{dtype.itemsize // 2}")
    return np.dtype(f"i{dtype.itemsize}") if dtype.kind == "u" and pool == SUM else dtype


def widened(dtype: np.dtype) -> Any:
    """The scalar type that sums are kept in: `Widened` of pools.cuh."""
    return np.uint64 if dtype == np.uint64 else np.int64 if dtype.kind in "biu" else np.float64


def factor(alpha: int | float, dtype: np.dtype) -> Any:
    """`alpha` as a `widened` scalar. For a sum of integers it wraps, as their products do."""
    wide = widened(dtype)
    if wide is np.float64:
        return wide(alpha)
    return wide(alpha != 0 if dtype.kind == "b" else (int(alpha) + 2**63) % 2**64 - 2**63)

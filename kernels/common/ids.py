"""Ids of any integer type."""

import functools

import numpy as np

# The first id that each type cannot hold.
ID_LIMITS: dict[np.dtype, int] = {np.dtype(t): np.iinfo(t).max + 1 for t in "bhilqBHILQ"}
ID_LIMITS[np.dtype(bool)] = 2
WIDE_IDS = frozenset(map(np.dtype, ("int32", "int64")))
UINT64 = np.dtype("uint64")
# What the CPU's loops read in place of a type, so that fewer are compiled. An id that changes its
# value so is past the first type's limit.
READ_AS = {np.dtype(a): np.dtype(b) for a, b in [("i1", "u1"), ("i2", "u2"), ("u8", "i8")]}


def as_ids(x: np.ndarray, bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`x` for a CPU loop, and those of the 1-D `bins` that it can name. WIDE_IDS need neither."""
    return x.view(READ_AS.get(x.dtype, x.dtype)), bins[: ID_LIMITS[x.dtype]]


@functools.cache
def naming(message: str, dtype: np.dtype) -> str:
    """`message` for a verdict whose {0} is a value of this type."""
    return message.replace("{0}", "{0:u}") if dtype == UINT64 else message

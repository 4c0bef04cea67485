"""What the host knows of the integer terms of terms.cuh."""

from typing import Any

import numpy as np

from ..pools import MAX, MEAN, MIN, SUM

# Template arguments that go together, for compiling with no GPU.
SOME_DTYPES = ("bfloat16", "float32", "float16", "int16", "float64", "bool")
SOME_POOLS = (SUM, MEAN, MAX, MIN, SUM)
# A rank has 31 bits for its row.
MAX_RANKED_ROWS = 2**31 - 2
# An alpha within this factor of 1 can scale a finished sum, where it would have scaled each term.
MAX_ALPHA = 2.0**500


def is_scaled(dtype: np.dtype, pool: int) -> bool:
    return pool <= MEAN and dtype.kind not in "biu"


def words_of(dtype: np.dtype, pool: int) -> int:
    parts = (3 if dtype.itemsize == 8 else 2) if is_scaled(dtype, pool) else 1
    return parts + (pool == MEAN)


def shared_cell_bytes(dtype: np.dtype, pool: int) -> int:
    return 16 if pool in (MAX, MIN) else 8 * words_of(dtype, pool) + 4


def has_terms(dtype: np.dtype, pool: int, length: int, alpha: Any) -> bool:
    """Whether terms can stand for the values of this call."""
    if pool > MEAN:
        return dtype.itemsize <= 4 and length <= MAX_RANKED_ROWS
    return not is_scaled(dtype, pool) or 1 / MAX_ALPHA < abs(alpha) < MAX_ALPHA

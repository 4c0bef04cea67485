"""From a fraction to ranks, and from the keys at those ranks to a number.

Compiled loops call these for each row. For a long row, Python does.
"""

import math

import numpy as np

from ...keys import INFINITY, SIGNED, UNSIGNED
from ...loops import inlined, subroutine
from .. import HIGHER, LOWER, MIDPOINT, NEAREST, SKIPPED, SPREADS

FLOAT16, BFLOAT16 = INFINITY["float16"], INFINITY["bfloat16"]
NO_RANK = -1


@inlined
def count_values(length: int, nans: int, nan: int) -> int:
    """How many values a row has, or 0 if it is void."""
    if nan == SKIPPED:
        return length - nans
    return 0 if nans and nan == SPREADS else length


@inlined
def ranks_of(q: float, count: int, k: int, interpolation: int) -> tuple[int, int, float]:
    """The ranks of the two values that a result lies between, and the fraction of `q`'s rank."""
    if k != NO_RANK:
        return k, k, 0.0
    rank = q * (count - 1)
    below = int(rank)
    t = rank - below
    above = below + (t > 0)
    if interpolation == NEAREST:
        interpolation = HIGHER if t > 0.5 or (t == 0.5 and below % 2 == 1) else LOWER
    return (
        above if interpolation == HIGHER else below,
        below if interpolation == LOWER else above,
        t,
    )


@inlined
def value_of(key: int, order: int, itemsize: int) -> float:
    if order == SIGNED:
        return float(key)
    if order == UNSIGNED and itemsize == 8:
        return float(np.int64(key ^ -1 << 63).view(np.uint64))
    if order == UNSIGNED:
        return float(key + (1 << 8 * itemsize - 1))
    bits = abs(key)
    if itemsize == 8:
        size = float(np.int64(bits).view(np.float64))
    elif order != FLOAT16:
        size = np.float64(np.int32(bits << 16 * (order == BFLOAT16)).view(np.float32))
    elif bits < 0x400:
        size = bits * 2.0**-24
    else:  # The exponent's bias goes from 15 to 1023.
        size = np.int64(bits + (1008 << 10) << 42).view(np.float64) if bits < order else math.inf
    return float(math.copysign(size, key))


@subroutine
def between(a: float, b: float, t: float, interpolation: int) -> float:
    if t == 0 or a == b:
        return a
    if interpolation == MIDPOINT:
        t = 0.5
    if a == -math.inf:
        return a if b < math.inf or t < 0.5 else b if t > 0.5 else 0.0
    if b == math.inf:
        return b
    if t == 0.5:
        return a * 0.5 + b * 0.5 if math.isinf(a + b) else (a + b) * 0.5
    if math.isinf(b - a):
        return a * (1 - t) + b * t
    return a + (b - a) * t if t < 0.5 else b - (b - a) * (1 - t)

"""From the keys on either side of a rank to a number, or to an element and its position."""

import math

import numpy as np

from opframe.half import load

from ...keys import INFINITY, SIGNED, UNSIGNED
from ...loops import inlined, keep_small, loop
from .. import MIDPOINT
from .vectors import find

FLOAT16, BFLOAT16 = INFINITY["float16"], INFINITY["bfloat16"]


@loop
def write_elements(
    start: int,
    stop: int,
    bits: np.ndarray,
    length: int,
    order: int,
    keys: np.ndarray,
    like: np.ndarray,
    first: int,
    out: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Fill the columns from `first` with each key's first element between `start` and `stop` of its
    row, and its position. Where there is none, the position is `length`."""
    keep_small()
    for row in range(keys.shape[1]):
        origin = row * length
        for j in range(len(keys)):
            at = find(bits, origin + start, origin + stop, order, keys[j, row], like) - origin
            indices[j, first + row] = at if at < stop else length
            out[j, first + row] = load(bits, origin + (at if at < stop else 0))


@loop
def write_numbers(
    lower: np.ndarray,
    upper: np.ndarray,
    fractions: np.ndarray,
    order: int,
    itemsize: int,
    interpolation: int,
    first: int,
    out: np.ndarray,
) -> None:
    """Fill the columns from `first`."""
    keep_small()
    for j in range(len(lower)):
        for row in range(lower.shape[1]):
            a, b = (
                value_of(lower[j, row], order, itemsize),
                value_of(upper[j, row], order, itemsize),
            )
            out[j, first + row] = between(a, b, fractions[j, row], interpolation)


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


@inlined
def between(a: float, b: float, t: float, interpolation: int) -> float:
    if t != t:
        return np.nan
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

"""The exact bin of each value, on the CPU. binning.cuh is the GPU's twin.

An estimate names an edge next to the value, and an exact test says on which side of it the value
lies. A value in no bin gets the number `bins`.
"""

import math
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

import opframe
from opframe.half import load, store

from ..common import simd
from ..common.loops import loop, subroutine, trailing_zeros

LARGEST = sys.float_info.max
# Bounds past these sizes are scaled, so that no product with the number of bins overflows.
HUGE_BOUND, SHRINK, TINY_BOUND, STRETCH = 2.0**980, 2.0**-40, 2.0**-500, 2.0**200
# float32 estimates neither overflow nor miss the nearest edge by a whole bin within these limits.
MIN_FLOAT_WIDTH, MAX_FLOAT_BOUND, MAX_FLOAT_BINS = 2.0**-60, 2.0**90, 1 << 18
# With more of each bin in doubt than this, the exact tests cost more than float64 estimates do.
MAX_DOUBTED_SHARE = 2.0**-9
# The last value that was tested at an edge is remembered, in one of up to this many slots.
MAX_MEMO_SLOTS = 1 << 12


class Binning(NamedTuple):
    find_bins: Callable[[np.ndarray, np.ndarray], None]  # Writes the first's bins to the second.
    bins_per_unit: float


@lru_cache(typed=True)
def make_binning(dtype: np.dtype, low: float, high: float, bins: int) -> Binning:
    """The bounds are ints for integers between whole numbers, and else finite floats."""
    if not isinstance(low, int):
        return real_binning(dtype, low, high, bins)
    low, width = (low - 1, 2) if low == high else (low, int(high - low))
    words = np.uint64(low % 2**64), np.uint64(width)
    if width < 2**31 and width * bins < 2**53:
        return Binning(partial(find_narrow_bins, words, bins), bins / width)
    return Binning(partial(find_integer_bins, integer_edges(*words, bins), bins), bins / width)


def real_binning(dtype: np.dtype, low: float, high: float, bins: int) -> Binning:
    edges = real_edges(low, high, bins, dtype.kind != "f")
    per_unit = bins_per_unit(edges)
    ends: tuple[Any, Any] = (low, high) if dtype.kind == "f" else integers_within(dtype, low, high)
    size = max(-low, high)
    fits = high - low > MIN_FLOAT_WIDTH and size < MAX_FLOAT_BOUND and bins <= MAX_FLOAT_BINS
    if dtype == np.float32 and fits:  # Twice as many go into a vector.
        first, last = np.float32(low), np.float32(high)
        quick = make_edges(np.float32, first, last, 1, bins, False)
        *_, width, margin = quick
        if (float(first), float(last)) == ends and margin <= width * MAX_DOUBTED_SHARE:
            ends, edges = (first, last), quick

    def find_bins(x: np.ndarray, ids: np.ndarray) -> None:
        if doubted := estimate_bins(ends, edges, x, ids):
            slots = min(1 << doubted.bit_length(), MAX_MEMO_SLOTS)
            memo = np.empty(slots, x.dtype), np.full(slots, -1, np.int32)
            settle_bins(low, high, float(bins), x, ids, *memo)

    return Binning(find_bins, per_unit)


def integers_within(dtype: np.dtype, low: float, high: float) -> tuple[Any, Any]:
    first, last = math.ceil(low), math.floor(high)
    if dtype.kind == "i":
        return first, last
    first, last = (1, 0) if last < 0 else (max(first, 0), min(last, 2**64 - 1))
    return np.uint64(first), np.uint64(last)


@subroutine
def integer_edges(low: np.uint64, width: np.uint64, bins: int) -> tuple[Any, ...]:
    count = np.uint64(bins)
    return low, width, width // count, width % count, bins / width * (1 - 2.0**-48)


@subroutine
def real_edges(low: float, high: float, bins: int, of_integers: bool) -> tuple[Any, ...]:
    size = max(-low, high)
    scale = SHRINK if size > HUGE_BOUND else STRETCH if size < TINY_BOUND else 1.0
    start, stop = low * scale, high * scale
    if low == high:  # The one value is in the middle.
        start, stop, scale = -1.0, 1.0, 0.0
    rounded = scale == SHRINK or (of_integers and size > 2.0**52)
    return make_edges(np.float64, start, stop, scale, bins, rounded)


@subroutine
def make_edges(
    number: Any, start: Any, stop: Any, scale: float, bins: int, rounded: bool
) -> tuple[Any, ...]:
    """The range times `scale`, in one float type, and a bound on an estimate's rounding errors.

    `rounded` says that the values themselves lose digits.
    """
    count = number(bins)
    # Nothing is rounded if the bounds have so few digits that adding this loses none.
    reach = max(-start, stop) * number(4) * count
    exact = start + reach - reach == start and stop + reach - reach == stop and not rounded
    margin = number(0 if exact else reach * np.finfo(number).eps)
    return count, number(bins - 1), number(scale), number(start), number(stop - start), margin


@subroutine
def bins_per_unit(edges: tuple[Any, ...]) -> float:
    bins, _, scale, _, width, _ = edges
    return min(float(bins) / float(width) * (float(scale) if scale else 1.0), LARGEST)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` in the type of `c`, rounded once."""
    return c(c, c, c), lambda context, builder, signature, args: builder.fma(*args)


@loop
def estimate_bins(
    ends: tuple[Any, Any], edges: tuple[Any, ...], x: np.ndarray, ids: np.ndarray
) -> int:
    """A value too near an edge to tell gets that edge's number, negated. Give how many do."""
    first, last = ends
    bins, last_bin, scale, start, width, margin = edges
    per_unit, scaled_bins, first_edge = np.divide(bins, width), scale * bins, start * bins
    one, doubted = bins - last_bin, np.int32(0)
    for i in range(len(x)):
        value = load(x, i)
        edge = np.rint(fma(value, scale, -start) * per_unit)
        edge = simd.where(edge < last_bin, edge, last_bin)
        beyond = fma(value, scaled_bins, -fma(edge, width, first_edge))
        place = simd.where(abs(beyond) < margin, -edge, simd.where(beyond < 0, edge - one, edge))
        found = np.int32(simd.where((value >= first) & (value <= last), place, bins))
        store(ids, i, found)
        doubted = np.int32(doubted - (found >> 31))
    return int(doubted)


@loop
def settle_bins(
    low: float,
    high: float,
    bins: float,
    x: np.ndarray,
    ids: np.ndarray,
    tested: np.ndarray,
    tested_bins: np.ndarray,
) -> None:
    """Test the values that are too near an edge. Most recur, as 0 and rounded decimals do."""
    lanes = simd.lanes(ids)
    for first in range(0, len(x), lanes):
        left = len(x) - first
        suspects = simd.bitmask(simd.load(ids, first) < 0) if left >= lanes else (1 << left) - 1
        while suspects:
            i = first + trailing_zeros(suspects)
            suspects &= suspects - 1
            value, edge = load(x, i), -load(ids, i)
            if edge <= 0:
                continue
            slot = np.uintp(edge & len(tested) - 1)
            if tested_bins[slot] < 0 or tested[slot] != value:
                reached = reaches_edge(value, low, high, edge, bins)
                tested[slot], tested_bins[slot] = value, edge if reached else edge - 1
            store(ids, i, tested_bins[slot])


@subroutine
def reaches_edge(value: Any, low: float, high: float, edge: int, bins: float) -> bool:
    """Whether value * bins >= low * (bins - edge) + high * edge, for 0 < edge < bins.

    Each product is split into two floats, and these are summed without error until one outweighs
    all the rest.
    """
    if isinstance(value, (np.int32, np.int64, np.uint64)):  # float64 holds both parts of any.
        large, small = np.float64(value >> 11) * 2048, np.int64(value) & 2047
    else:
        large, small = np.float64(value), np.int64(0)
    huge = max(-low, high) > HUGE_BOUND
    total, a = split_product(-low, bins - edge, huge)
    b, c = split_product(-high, edge, huge)
    d, e = split_product(large, bins, huge)
    f = small * bins
    while True:
        total, a = split_sum(total, a)
        total, b = split_sum(total, b)
        total, c = split_sum(total, c)
        total, d = split_sum(total, d)
        total, e = split_sum(total, e)
        total, f = split_sum(total, f)
        if abs(total) >= 2 * (abs(a) + abs(b) + abs(c) + abs(d) + abs(e) + abs(f)):
            return total >= 0


@subroutine
def split_product(factor: float, count: float, huge: bool) -> tuple[float, float]:
    """The rounded product, and what the rounding lost."""
    # Beside a huge factor only the sign of a small one matters, which shrinking could lose.
    if huge and abs(factor) > 1:
        factor *= SHRINK
    product = factor * count
    return product, fma(factor, count, -product)


@subroutine
def split_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum, and what the rounding lost."""
    total = a + b
    taken = total - a
    return total, (a - (total - taken)) + (b - taken)


@opframe.jit(allocates=False, error_model="numpy")  # A test for zero would stop the vectorising.
def find_narrow_bins(binning: tuple[Any, ...], bins: int, x: np.ndarray, ids: np.ndarray) -> None:
    """float64 holds offset * bins, and a quotient below a whole number cannot round up to it."""
    low, width = binning
    for i in range(len(x)):
        offset = np.uint64(np.int64(load(x, i))) - low
        place = np.float64(np.int32(offset)) * bins / width
        store(ids, i, np.int32(min(place, bins - 1.0) if offset <= width else np.float64(bins)))


@loop
def find_integer_bins(binning: tuple[Any, ...], bins: int, x: np.ndarray, ids: np.ndarray) -> None:
    """The estimate is right or one too low. The test, offset * bins >= next * width, is split up so
    that no product passes 64 bits."""
    low, width, whole, rest, estimate = binning
    count, one = np.uint64(bins), np.uint64(1)
    for i in range(len(x)):
        offset = np.uint64(np.int64(load(x, i))) - low
        guess = np.uint64(np.int32(min(offset, width) * estimate))
        edge = (guess + one) * whole
        reached = (offset >= edge) & (min(offset - edge, count) * count >= (guess + one) * rest)
        store(ids, i, min(guess + np.uint64(reached), count - one) if offset <= width else count)

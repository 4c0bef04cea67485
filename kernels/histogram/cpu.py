"""The CPU kernel of histogram.

Each thread finds the bins of a chunk in a vectorised loop, and then adds them to its own table.
Floats take the steps that Paddle does, in the same precision. Integers are binned exactly.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import opframe

from ..common import counting
from ..common.half import load, store
from ..common.loops import loop
from .meta import DTYPES, INFINITE, bounds

# A chunk's bins stay in the second-level cache, and calls from Python are few.
CHUNK = 1 << 15
# With many bins, those of this many elements are found first, and then counted as bincount does.
SLAB = 1 << 23

FindBins = Callable[[np.ndarray, np.ndarray], None]  # Writes the bins of the first to the second.


@opframe.register_kernel("histogram", backend="cpu", dtypes=DTYPES)
def histogram(
    ctx: opframe.CPUContext,
    input: opframe.Tensor,
    weight: opframe.Tensor | None,
    bins: int,
    min: float,
    max: float,
    density: bool,
) -> opframe.Tensor:
    x = input.data.reshape(-1)
    out = ctx.output(zero=True)
    if not x.size:
        return out
    low, high = bounds(x.dtype, min, max)
    if low == high:
        low, high = extremes(ctx, x)
        if low == -np.inf or high == np.inf:
            ctx.report(INFINITE)
            return out
    with np.errstate(all="ignore"):
        make = integer_binning if x.dtype.kind == "i" else float_binning
        find_bins, bins_per_unit = make(low, high, bins)
        if weight is None and bins > counting.MAX_WIDE_BINS:
            sums = ctx.zeros(bins, np.int64).data if density else out.data
            count_in_slabs(ctx, x, find_bins, sums)
        else:
            weights = None if weight is None else weight.data.reshape(-1)
            grain = counting.GRAIN + 4 * bins
            parts = ctx.parallel_for(add_range, x.size, x, weights, find_bins, bins, grain=grain)
            sums = sum(parts[1:], parts[0])
        if sums is not out.data:
            out.data[:] = sums / sums.sum() * bins_per_unit if density else sums
    return out


def extremes(ctx: opframe.CPUContext, x: np.ndarray) -> tuple[Any, Any]:
    """The least and the greatest value, NaN aside. Both are NaN if all values are."""

    def of_range(start: int, stop: int) -> np.ndarray:
        chunks = [x[i : min(i + 4 * CHUNK, stop)] for i in range(start, stop, 4 * CHUNK)]
        return np.array([(np.fmin.reduce(chunk), np.fmax.reduce(chunk)) for chunk in chunks])

    found = np.concatenate(ctx.parallel_for(of_range, x.size, grain=4 * counting.GRAIN))
    return np.fmin.reduce(found[:, 0]), np.fmax.reduce(found[:, 1])


def float_binning(low: Any, high: Any, bins: int) -> tuple[FindBins, float]:
    number = type(low)
    if low == high:
        low, high = low - 1, high + 1
    # Scaling by a power of two changes no rounding, and keeps a very wide range from overflowing.
    scale = number(1 if (high - low) * bins < np.inf else 2.0**-34)
    width = (high * scale - low * scale) or number(1)
    binning = low, high, scale, width, number(bins)
    return partial(find_float_bins, binning, bins), bins * float(scale) / float(width)


def integer_binning(low: Any, high: Any, bins: int) -> tuple[FindBins, float]:
    low, width = (int(low) - 1, 2) if low == high else (int(low), int(high) - int(low))
    words = tuple(map(np.uint64, (low % 2**64, width, *divmod(width, bins))))
    if width < 2**31 and width * bins < 2**53:
        return partial(find_narrow_bins, words[:2], bins), bins / width
    return partial(find_integer_bins, (*words, bins / width * (1 - 2.0**-48)), bins), bins / width


def count_in_slabs(
    ctx: opframe.CPUContext, x: np.ndarray, find_bins: FindBins, counts: np.ndarray
) -> None:
    def find_range(start: int, stop: int, slab: np.ndarray) -> None:
        find_bins(slab[start:stop], ids[start:stop])

    ids = ctx.empty(min(x.size, SLAB), np.int32).data
    for first in range(0, x.size, SLAB):
        slab = x[first : first + SLAB]
        ctx.parallel_for(find_range, slab.size, slab, grain=counting.GRAIN)
        counting.add_counts(ctx, ids[: slab.size], counts)


def add_range(
    start: int, stop: int, x: np.ndarray, weights: np.ndarray | None, find_bins: FindBins, bins: int
) -> np.ndarray:
    """The counts or weights of a range of x. A value in no bin goes to a spare one at the end."""
    tables = np.zeros(counting.copies_and_stride(bins), np.int64 if weights is None else np.float64)
    buffer = np.empty(min(CHUNK, stop - start), np.int32)
    for first in range(start, stop, CHUNK):
        ids = buffer[: stop - first]
        find_bins(x[first : first + len(ids)], ids)
        add_to_bins(ids, None if weights is None else weights[first:], tables)
    return tables[0, :bins] if len(tables) == 1 else tables[:, :bins].sum(0)


@opframe.jit(allocates=False, error_model="numpy")  # A test for zero would stop the vectorising.
def find_float_bins(binning: tuple[Any, ...], bins: int, x: np.ndarray, ids: np.ndarray) -> None:
    low, high, scale, width, count = binning
    for i in range(len(x)):
        value = load(x, i)
        place = np.float64((value * scale - low * scale) * count / width)
        inside = (value >= low) & (value <= high)
        store(ids, i, np.int32(min(place, bins - 1.0) if inside else np.float64(bins)))


@opframe.jit(allocates=False, error_model="numpy")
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


@loop
def add_to_bins(ids: np.ndarray, weights: np.ndarray | None, tables: np.ndarray) -> None:
    last_copy = len(tables) - 1
    for i in range(len(ids)):
        term = 1 if weights is None else load(weights, i)
        tables[np.uintp(i & last_copy), np.uintp(load(ids, i))] += term

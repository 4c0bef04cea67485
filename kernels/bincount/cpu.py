"""Fills as many bins as a sample suggests, and then counts by themselves any values past those.

So a right guess saves the pass that finds the largest value, and a wrong one costs that pass.
"""

import numpy as np

import opframe
from opframe import half

from ..common.axis import split, with_length
from ..common.batches import BATCH, map_rows
from ..common.count_bytes import count_bytes
from ..common.counting import MAX_WIDE_BINS, add_counts, count_columns, count_rows
from ..common.dtypes import COUNTABLE, FLOATS
from ..common.ids import ID_LIMITS, as_ids
from ..common.loops import loop
from ..common.summing import sum_dtype, sum_in_pieces, sum_rows, sum_weights
from . import meta
from .cpu_grad import bincount_grad
from .cpu_outliers import find_outliers

# A shorter `x` is still in the cache for a second pass.
MIN_GUESSED = 1 << 18
# Where `x` is sampled, in fractions of its length: the same in every call, but with no period.
SAMPLED = np.random.default_rng(0).random(512)
# This many of the sample may be too large for a guess, and are then taken for rare.
SAMPLED_OUTLIERS = 3
# Guessed bins are copied to the output, which is worth it while they are few, and few beside `x`.
MAX_GUESS = 1 << 18
MIN_ELEMENTS_PER_BIN = 32
# Elements that are worth waking a thread for, to find the extremes.
GRAIN = 1 << 17


@opframe.register_kernel("bincount", backend="cpu", dtypes=COUNTABLE)
def bincount(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    weights: opframe.Tensor | None,
    minlength: int,
    length: int | None,
    deterministic: bool,
    axis: int | None,
) -> opframe.Tensor:
    values, terms = x.data, None if weights is None else weights.data
    if length is not None:
        out = ctx.output(zero=values.ndim == 1)
        if values.ndim == 1:
            outside = fill(ctx, values, terms, out.data, deterministic)
        else:
            outside = fill_rows(ctx, values, terms, out.data, deterministic, axis)
        if outside:
            largest = largest_value(ctx, values.ravel())
            if largest >= length:
                ctx.report(meta.PAST_LENGTH, largest, length)
        return out
    if values.ndim > 1:
        out = allocate(ctx, largest_value(ctx, values.ravel()), minlength, x.shape, axis)
        fill_rows(ctx, values, terms, out.data, deterministic, axis)
        return out

    if weights is None and values.itemsize == 1:
        counts = count_bytes(ctx, values)
        needed = used_bins(counts)
        if needed <= ID_LIMITS[x.dtype]:  # Otherwise a value is negative, which is found below.
            out = allocate(ctx, needed - 1, minlength)
            out.data[:needed] = counts[:needed]
            return out

    known = None
    if x.size >= MIN_GUESSED and (guess := guess_bins(values)):
        known = ctx.zeros(guess, meta.dtype_for(weights)).data
        needed = fill_guessed(ctx, values, terms, known, deterministic)
        if needed <= guess:
            out = allocate(ctx, needed - 1, minlength)
            out.data[:needed] = known[:needed]
            return out
        outliers = find_outliers(ctx, values, guess)
        if outliers is None or values[outliers].min() < 0:
            known = None
        else:
            values, terms = values[outliers], None if terms is None else terms[outliers]
    out = allocate(ctx, largest_value(ctx, values), minlength)
    fill(ctx, values, terms, out.data, deterministic)
    if known is not None:
        out.data[: len(known)] = known
    return out


opframe.register_kernel("bincount_grad", backend="cpu", dtypes=FLOATS)(bincount_grad)


def fill_rows(
    ctx: opframe.CPUContext,
    x: np.ndarray,
    weights: np.ndarray | None,
    out: np.ndarray,
    deterministic: bool,
    axis: int | None,
) -> bool:
    """Write all of `out`, from the rows along an axis. True if a value lay outside the bins."""
    if not x.size:
        out.fill(0)
        return False
    shape = outer, length, inner = split(x.shape, axis)
    # Such as an image's channels, which are counted where they lie.
    few_bins = 0 < out.size <= outer * MAX_WIDE_BINS
    if weights is None and few_bins and inner > 1 and length * inner >= BATCH:
        slabs = zip(x.reshape(shape), out.reshape(outer, -1, inner), strict=True)
        return sum(count_columns(ctx, *slab) for slab in slabs) > 0

    def fill_batch(bins: np.ndarray, ids: np.ndarray, terms: np.ndarray | None) -> bool:
        if max(ids.shape[1], bins.shape[1]) >= BATCH:
            bins.fill(0)
            rows = zip(ids, [None] * len(ids) if terms is None else terms, bins, strict=True)
            return sum(fill(ctx, *row, deterministic) for row in rows) > 0
        if terms is None:
            return count_rows(ids, bins)
        return sum_rows(ids, terms, bins, sum_dtype(terms))

    return map_rows(ctx, fill_batch, shape, out, x, weights)


def fill(
    ctx: opframe.CPUContext,
    x: np.ndarray,
    weights: np.ndarray | None,
    bins: np.ndarray,
    deterministic: bool,
) -> bool:
    """True if a value lay outside the bins."""
    if weights is None:
        return add_counts(ctx, x, bins) > 0
    return sum_weights(ctx, x, weights, bins, deterministic)


def guess_bins(x: np.ndarray) -> int:
    """0 if there seem to be too many."""
    limit = ID_LIMITS[x.dtype]
    most = min(MAX_GUESS, len(x) // MIN_ELEMENTS_PER_BIN)
    sample = np.sort(x[(SAMPLED * len(x)).astype(np.intp)])
    guesses = (min(v + v // 2 + 64, limit) for v in sample[-1 - SAMPLED_OUTLIERS :].tolist())
    return max((guess for guess in guesses if 0 < guess <= most), default=0)


def fill_guessed(
    ctx: opframe.CPUContext,
    x: np.ndarray,
    weights: np.ndarray | None,
    bins: np.ndarray,
    deterministic: bool,
) -> int:
    """Give how many of the bins `x` calls for, or a greater number if a value lay outside them."""
    if weights is not None:
        return sum_in_pieces(ctx, as_ids(x, bins)[0], weights, bins, deterministic)
    outside = add_counts(ctx, x, bins)
    return len(bins) + outside if outside else used_bins(bins)


@loop
def used_bins(counts: np.ndarray) -> int:
    used = len(counts)
    while used and not counts[used - 1]:
        used -= 1
    return used


def allocate(
    ctx: opframe.CPUContext,
    largest: int,
    minlength: int,
    shape: tuple[int, ...] = (),
    axis: int | None = None,
) -> opframe.Tensor:
    """Zeroed, unless it has rows, which `fill_rows` writes whole."""
    bins = minlength if minlength > largest else largest + 1
    try:
        return ctx.output(0, with_length(shape, axis, bins) if shape else (bins,), not shape)
    except MemoryError as error:
        raise meta.too_many_bins(largest, minlength, error) from None


def largest_value(ctx: opframe.CPUContext, values: np.ndarray) -> int:
    """-1 if there is none. Reports a negative value."""
    n = len(values)
    if 0 < n < 2 * GRAIN:
        low, high = extremes(0, n, values)
    elif not n:
        return -1
    else:
        lows, highs = zip(*ctx.parallel_for(extremes, n, values, grain=GRAIN), strict=True)
        low, high = min(lows), max(highs)
    if low < 0:
        ctx.report(meta.NEGATIVE, low)
    return high if high >= 0 else -1


@loop
def extremes(start: int, stop: int, values: np.ndarray) -> tuple[int, int]:
    low = high = half.load(values, start)
    for i in range(start, stop):
        low, high = min(low, half.load(values, i)), max(high, half.load(values, i))
    return low, high

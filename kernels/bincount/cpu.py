"""Fills as many bins as a sample suggests, and then counts by themselves any values past those.

So a right guess saves the pass that finds the largest value, and a wrong one costs that pass.
"""

import numpy as np

import opframe
from opframe import half

from ..common.counting import add_counts
from ..common.dtypes import IDS
from ..common.loops import loop
from ..common.summing import sum_in_pieces, sum_weights
from . import meta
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


@opframe.register_kernel("bincount", backend="cpu", dtypes=IDS)
def bincount(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    weights: opframe.Tensor | None,
    minlength: int,
    length: int | None,
    deterministic: bool,
) -> opframe.Tensor:
    values, terms = x.data, None if weights is None else weights.data
    if length is not None:
        out = ctx.output(zero=True)
        if fill(ctx, values, terms, out.data, deterministic):
            largest = largest_value(ctx, values)
            if largest >= length:
                ctx.report(meta.PAST_LENGTH, largest, length)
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
    most = min(MAX_GUESS, len(x) // MIN_ELEMENTS_PER_BIN)
    sample = np.sort(x[(SAMPLED * len(x)).astype(np.intp)])
    guesses = (value + value // 2 + 64 for value in sample[-1 - SAMPLED_OUTLIERS :].tolist())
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
        return sum_in_pieces(ctx, x, weights, bins, deterministic)
    outside = add_counts(ctx, x, bins)
    return len(bins) + outside if outside else len(bins) - int((bins[::-1] > 0).argmax())


def allocate(ctx: opframe.CPUContext, largest: int, minlength: int) -> opframe.Tensor:
    try:
        return ctx.output(0, (max(largest + 1, minlength),), zero=True)
    except MemoryError as error:
        raise meta.too_many_bins(largest, minlength, error) from None


def largest_value(ctx: opframe.CPUContext, values: np.ndarray) -> int:
    """-1 if there is none. Reports a negative value."""
    if len(values) < 2 * GRAIN:
        low, high = extremes(0, len(values), values)
    else:
        lows, highs = zip(
            *ctx.parallel_for(extremes, len(values), values, grain=GRAIN), strict=True
        )
        low, high = min(lows), max(highs)
    if low < 0:
        ctx.report(meta.NEGATIVE, low)
    return high


@loop
def extremes(start: int, stop: int, values: np.ndarray) -> tuple[int, int]:
    """The least value or 0, and the greatest or -1."""
    low, high = values.dtype.type(0), values.dtype.type(-1)
    for i in range(start, stop):
        low, high = min(low, half.load(values, i)), max(high, half.load(values, i))
    return low, high

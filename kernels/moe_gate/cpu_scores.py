"""Softmax and sigmoid in float32, by the steps of scores.cuh, so that both backends choose alike.

They have no branch and no call, so loops over them are vectorised. That is slow to compile, so
each loop does one thing, and a call compiles only those that it needs.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

import opframe
from opframe import half
from opframe.half import load, store

from ..common.loops import keep_small, subroutine
from ..common.simd import where

F = np.float32
ZERO, ONE, LEAST, ROUNDER = F(0), F(1), F(-104), F(1.5 * 2**23)
LOG2_E, LN2_HIGH, LN2_LOW, UNDO = (
    F(float.fromhex(text)) for text in ("1.715476p0", "1.62e4p-1", "1.7f7d1cp-20", "1p-64")
)
C3, C4, C5, C6, C7 = (ONE / F(factorial) for factorial in (6, 24, 120, 720, 5040))
# Scoring fewer logits takes less time than waking a thread.
MIN_LOGITS_PER_THREAD = 1 << 16

# A check for division by zero would keep the loops scalar.
row_loop = opframe.jit(allocates=False, error_model="numpy")


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fma(*args)

    return types.float32(types.float32, types.float32, types.float32), emit


@intrinsic
def power_of_two(typing: Any, rounded: Any) -> Any:
    """2^(n + 64), for the n in the low bits of `rounded`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(32)
        exponent = builder.add(builder.bitcast(args[0], word), word(127 + 64))
        return builder.bitcast(builder.shl(exponent, word(23)), ir.FloatType())

    return types.float32(types.float32), emit


@subroutine
def exp_negative(x: Any) -> Any:
    x = where(x < LEAST, LEAST, x)
    rounded = fma(x, LOG2_E, ROUNDER)
    n = rounded - ROUNDER
    r = fma(n, -LN2_LOW, fma(n, -LN2_HIGH, x))
    series = fma(fma(fma(C7, r, C6), r, C5), r, C4)
    series = fma(fma(fma(fma(series, r, C3), r, 0.5), r, ONE), r, ONE)
    return series * power_of_two(rounded) * UNDO


@subroutine
def sigmoid(x: Any) -> Any:
    small = exp_negative(-abs(x))
    return where(x < ZERO, small, ONE) / (ONE + small)


def grain(logits_per_row: int) -> int:
    return MIN_LOGITS_PER_THREAD // logits_per_row + 1


class Softmax(NamedTuple):
    """A row's scores are exp(logit - shift) / total."""

    shifts: np.ndarray
    totals: np.ndarray


def softmax_of(logits: np.ndarray, needed: bool) -> Softmax:
    """For each row, or for none."""
    found = Softmax(*np.empty((2, len(logits) if needed else 0), F))
    if needed:
        unit = F(2 ** (62 - logits.shape[1].bit_length()))  # The sum stays below 2^62.
        sum_rows(half.view(logits), unit, *found)
    return found


@row_loop
def sum_rows(logits: np.ndarray, unit: Any, shifts: np.ndarray, totals: np.ndarray) -> None:
    for token in range(len(logits)):
        row, top, total = logits[token], np.int32(-(2**31)), np.int64(0)
        for e in range(len(row)):  # As integers that sort as floats do, or it would be scalar.
            x = F(load(row, e))
            bits = F(where(x != x, abs(x), x)).view(np.int32)
            top = max(top, np.int32(bits ^ bits >> 31 & 0x7FFFFFFF))
        shift = np.int32(top ^ top >> 31 & 0x7FFFFFFF).view(F)
        for e in range(len(row)):
            term = exp_negative(F(load(row, e)) - shift)
            total += np.int64(where(term > ZERO, term, ZERO) * unit)
        shifts[token], totals[token] = shift, F(total) / unit + (shift - shift)


@row_loop
def biased_softmax(
    logits: np.ndarray, shifts: np.ndarray, totals: np.ndarray, bias: np.ndarray, out: np.ndarray
) -> None:
    for token in range(len(logits)):
        row, merits, shift, total = logits[token], out[token], shifts[token], totals[token]
        for e in range(len(row)):
            store(merits, e, exp_negative(F(load(row, e)) - shift) / total + load(bias, e))


@row_loop
def biased_sigmoid(logits: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    for token in range(len(logits)):
        row, merits = logits[token], out[token]
        for e in range(len(row)):
            store(merits, e, sigmoid(F(load(row, e))) + load(bias, e))


@row_loop
def weigh(
    logits: np.ndarray,
    ids: np.ndarray,
    shifts: np.ndarray,
    totals: np.ndarray,
    is_sigmoid: bool,
    renormalize: bool,
    scale: Any,
    out: np.ndarray,
) -> None:
    """The chosen experts' weights, as `Scores` has them."""
    keep_small()
    for token in range(len(ids)):
        weights, largest, added = out[token], F(-np.inf), 0.0
        for j in range(len(weights)):
            x = F(load(logits[token], load(ids[token], j)))
            largest = where((x > largest) | (x != x), x, largest)
            store(weights, j, x)
        shift, total = (shifts[token], totals[token]) if len(shifts) else (ZERO, ONE)
        if renormalize:
            shift = ZERO if is_sigmoid and largest > ZERO else largest
        for j in range(len(weights)):
            x = load(weights, j)
            term = exp_negative(where(is_sigmoid & (x > ZERO), ZERO, x) - shift)
            if is_sigmoid:
                term /= ONE + exp_negative(-abs(x))
            store(weights, j, term)
            added += term
        # With a bias, the logit that made a softmax NaN need not be among those chosen.
        if renormalize and total == total:
            total = F(added)
        for j in range(len(weights)):
            store(weights, j, load(weights, j) / total * scale)

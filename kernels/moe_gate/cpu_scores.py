"""Softmax and sigmoid in float32, by the steps of scores.cuh, so that both backends choose alike.

They have no branch and no call, so loops over them are vectorised.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from opframe.half import load

from ..common.loops import subroutine
from ..common.simd import where

F = np.float32
ZERO, ONE, LEAST, ROUNDER = F(0), F(1), F(-104), F(1.5 * 2**23)
LOG2_E, LN2_HIGH, LN2_LOW, UNDO = (
    F(float.fromhex(text)) for text in ("1.715476p0", "1.62e4p-1", "1.7f7d1cp-20", "1p-64")
)
C3, C4, C5, C6, C7 = (ONE / F(factorial) for factorial in (6, 24, 120, 720, 5040))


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


@subroutine
def term(x: Any, is_sigmoid: bool, shift: Any) -> Any:
    """A score times the total that goes with `shift`."""
    if not is_sigmoid:
        return exp_negative(x - shift)
    return exp_negative(where(x > ZERO, ZERO, x) - shift) / (ONE + exp_negative(-abs(x)))


@subroutine
def largest_of(row: np.ndarray) -> Any:
    """NaN if there is one. It compares integers that sort as floats do, or it would be scalar."""
    top = np.int32(-(2**31))
    for i in range(len(row)):
        x = F(load(row, i))
        bits = F(where(x != x, abs(x), x)).view(np.int32)
        top = max(top, np.int32(bits ^ bits >> 31 & 0x7FFFFFFF))
    return np.int32(top ^ top >> 31 & 0x7FFFFFFF).view(F)


@subroutine
def softmax_of(row: np.ndarray, unit: Any) -> tuple[Any, Any]:
    """The shift and the total. `unit` is `sum_unit(len(row))`."""
    shift, total = largest_of(row), np.int64(0)
    for i in range(len(row)):
        part = exp_negative(F(load(row, i)) - shift)
        total += np.int64(where(part > ZERO, part, ZERO) * unit)
    return shift, F(total) / unit + (shift - shift)


@subroutine
def renormalized(chosen: np.ndarray, is_sigmoid: bool) -> tuple[Any, Any]:
    """The shift and the total with which the scores of these logits sum to 1."""
    shift, total = largest_of(chosen), 0.0
    if is_sigmoid and shift > ZERO:
        shift = ZERO
    for j in range(len(chosen)):
        total += term(load(chosen, j), is_sigmoid, shift)
    return shift, F(total)


def sum_unit(experts: int) -> Any:
    """What a row's terms are multiplied by, to be added as integers below 2^62."""
    return F(2 ** (62 - experts.bit_length()))

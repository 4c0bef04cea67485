"""Selecting by order in the rows of an array: the best k, and the values at given ranks.

`x` is contiguous, of a dtype in `ORDERED`, and is read as `Rows`. Its order is that of the keys:
NaN of either sign is above infinity and equal to any other NaN, and -0 equals 0. Both blocks fill
contiguous tensors that the caller allocates, and go by their sizes and not their shapes. No size
is 0. They never sync, may be replayed, and give the same bits on every run and every backend.

top_k(ctx, x, rows, k, largest, ordered, out, indices)
    `out` (of x's dtype) and `indices` (int64) are (outer, k, inner), with 1 <= k <= length. They
    get the first k of a stable sort of each row, descending if `largest`, and `out` holds the bits
    found at `indices`. If not `ordered`, each backend may put those k in an order of its own.

at_ranks(ctx, x, rows, ranks, out, indices=None, fractions=None)
    Each result is (len(ranks.q), outer, inner). A row has n values: `length`, less its NaNs if they
    are SKIPPED. A row is *void* if n is 0, or if it has a NaN that SPREADS. For each q,

        h = q * (n - 1) in float64, or ranks.k if that is given;   t = h - floor(h);

    and a and b are the values at floor(h) and ceil(h) of the ascending row.

    With `indices` (int64) the result is an element: a for LOWER, b for HIGHER, and for NEAREST the
    value at rint(h), halves going to even. Those are the only interpolations then. `indices` gets
    the first position that holds that value, or in a void row the first NaN's, and `out`, of x's
    dtype, the bits found there. `fractions` (float64), which comes only with `indices`, gets t, or
    0 in a void row.

    Without `indices` the result is a number, and `out` is float32 for float16, bfloat16 and
    float32, and else float64. A void row gives the quiet NaN with no sign or payload. Otherwise a
    and b become float64: a zero becomes +0, and an integer past 2^53 is rounded to nearest, halves
    to even. LOWER, HIGHER and NEAREST choose as above, MIDPOINT makes t 0.5 unless it is 0, and it
    and LINEAR give the first of these that applies. Each operation is rounded to float64, with no
    fused multiply-add, and the result is then rounded to `out`.

        t == 0 or a == b             a
        a == -inf and b == inf       a if t < 0.5, b if t > 0.5, else 0
        a == -inf                    a
        b == inf                     b
        t == 0.5                     (a + b) * 0.5, or a * 0.5 + b * 0.5 if a + b overflows
        b - a overflows              a * (1 - t) + b * t
        t < 0.5                      a + (b - a) * t
        otherwise                    b - (b - a) * (1 - t)
"""

from typing import NamedTuple

import opframe

INTERPOLATIONS = ("linear", "lower", "higher", "nearest", "midpoint")
LINEAR, LOWER, HIGHER, NEAREST, MIDPOINT = range(5)
# What a NaN is to its row: the greatest value, the result, or nothing.
GREATEST, SPREADS, SKIPPED = range(3)


class Rows(NamedTuple):
    """An array as (outer, length, inner). A row runs along the middle axis."""

    outer: int
    length: int
    inner: int


class Ranks(NamedTuple):
    """Which values of a row are wanted."""

    # Any number of fractions in [0, 1], in any order, repeats included.
    q: tuple[float, ...]
    interpolation: int
    nan: int
    # A rank from 0, in place of the one q. It comes with LOWER, GREATEST and `indices`, and
    # GREATEST comes only with it.
    k: int | None = None


top_k = opframe.per_backend(__package__, "top_k")
at_ranks = opframe.per_backend(__package__, "at_ranks")

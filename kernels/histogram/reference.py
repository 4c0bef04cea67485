"""What histogram means, in exact fractions: slow and obviously right."""

import builtins
import sys
from fractions import Fraction

import numpy as np

from ..common.axis import split, with_length


def histogram(
    input: np.ndarray,
    weight: np.ndarray | None,
    bins: int,
    min: float,
    max: float,
    density: bool,
    deterministic: bool,
    axis: int | None,
) -> np.ndarray:
    outer, length, inner = split(input.shape, axis)
    x = input.reshape(outer, length, inner)
    out = np.empty((outer, bins, inner), np.float32 if density or weight is not None else np.int64)
    for o, i in np.ndindex(outer, inner):
        weights = None if weight is None else weight.reshape(x.shape)[o, :, i]
        with np.errstate(over="ignore"):
            out[o, :, i] = of_row(x[o, :, i], weights, bins, min, max, density)
    return out.reshape(with_length(input.shape, axis, bins))


def of_row(
    input: np.ndarray, weight: np.ndarray | None, bins: int, min: float, max: float, density: bool
) -> np.ndarray:
    if input.dtype.itemsize == 2 and input.dtype.kind not in "iu":
        input = input.astype(np.float32)
    if input.dtype == np.float32 and np.float32(min) != np.float32(max):
        min, max = float(np.float32(min)), float(np.float32(max))
    kept = np.isfinite(input)
    distinct, inverse = np.unique(input[kept], return_inverse=True)
    values = [Fraction(value) for value in distinct.tolist()]
    low, high = (values[0], values[-1]) if min == max and values else map(Fraction, (min, max))
    if low == high:
        low, high = low - 1, high + 1
    per_unit = bins / (high - low)

    def bin_of(value: Fraction) -> int:
        """A value outside the range goes to a spare bin at the end."""
        if not low <= value <= high:
            return bins
        return bins - 1 if value == high else int((value - low) * per_unit)

    index = np.array([bin_of(value) for value in values], np.int64)[inverse]
    weights = None if weight is None else weight[kept].astype(np.float64)
    out = np.bincount(index, weights, bins)[:bins]
    with np.errstate(all="ignore"):
        if density and input.size:
            out = out / out.sum() * float(builtins.min(per_unit, Fraction(sys.float_info.max)))
    return out

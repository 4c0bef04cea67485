"""The shape and dtype of the output of histogram, and the range that its bounds stand for."""

import numpy as np

import opframe

DTYPES = ["float32", "float64", "int32", "int64"]
INFINITE = "input holds an infinity, so it has no range to cut into bins; give min and max"
# Bins are numbered in 32 bits.
MAX_BINS = 2**31 - 1
LARGEST = {
    np.dtype(np.float32): float(np.finfo(np.float32).max),
    np.dtype(np.float64): float(np.finfo(np.float64).max),
}


def histogram(
    input: opframe.TensorMeta,
    weight: opframe.TensorMeta | None,
    bins: int,
    min: float,
    max: float,
    density: bool,
    deterministic: bool,
) -> opframe.TensorMeta:
    if weight is not None and weight.shape != input.shape:
        raise ValueError(f"weight must have the shape of input, {input.shape}, got {weight.shape}")
    largest = LARGEST.get(input.dtype, 2**63 - 1)
    if not -largest <= min <= max <= largest:
        raise ValueError(
            f"min and max must be in order and within ±{largest}, got min={min} and max={max}"
        )
    if bins > MAX_BINS:
        raise MemoryError(f"bins must be at most {MAX_BINS}, got {bins}")
    return opframe.TensorMeta((bins,), np.float32 if density or weight is not None else np.int64)


def bounds(dtype: np.dtype, low: float, high: float) -> tuple[float, float]:
    """`min` and `max`, as ints if integers are binned between whole numbers or over their range.

    For float32 they are rounded to it, so that a value clamped to a bound is counted, unless they
    would then be equal.
    """
    if dtype.kind == "i" and (low == high or low % 1 == high % 1 == 0):
        return int(low), int(high)
    if dtype == np.float32 and np.float32(low) != np.float32(high):
        return float(np.float32(low)), float(np.float32(high))
    return float(low), float(high)

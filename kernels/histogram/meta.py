"""The shape and dtype of the output of histogram, and the range that its bounds stand for."""

import functools

import numpy as np

import opframe

from ..common.axis import with_length

INFINITE = "input holds an infinity, so it has no range to cut into bins; give min and max"
# Bins are numbered in 32 bits.
MAX_BINS = 2**31 - 1
FLOAT32, FLOAT64, INT64, UINT32, UINT64 = map(np.dtype, ("f4", "f8", "i8", "u4", "u8"))


def histogram(
    input: opframe.TensorMeta,
    weight: opframe.TensorMeta | None,
    bins: int,
    min: float,
    max: float,
    density: bool,
    deterministic: bool,
    axis: int | None,
) -> opframe.TensorMeta:
    if weight is not None and weight.shape != input.shape:
        raise ValueError(f"weight must have the shape of input, {input.shape}, got {weight.shape}")
    largest = largest_bound(input.dtype)
    if not -largest <= min <= max <= largest:
        raise ValueError(
            f"min and max must be in order and within ±{largest}, got min={min} and max={max}"
        )
    if bins > MAX_BINS:
        raise MemoryError(f"bins must be at most {MAX_BINS}, got {bins}")
    shape = with_length(input.shape, axis, bins, "input")
    return opframe.TensorMeta(shape, FLOAT32 if density or weight is not None else INT64)


def has_fixed_bins(min: float, max: float, density: bool, **_: object) -> bool:
    """Whether the histograms of an array's parts add up to the array's."""
    return min != max and not density


def is_floating(dtype: np.dtype) -> bool:
    return dtype.kind not in "biu"


def largest_bound(dtype: np.dtype) -> float:
    if is_floating(dtype):
        return float(np.finfo(value_dtype(dtype)).max)
    return 2**64 if dtype == UINT64 else 2**63 - 1


@functools.cache
def value_dtype(dtype: np.dtype) -> np.dtype:
    """The type in which an element is binned, which holds it exactly: `Value` in binning.cuh."""
    return FLOAT32 if dtype.itemsize <= 2 else INT64 if dtype == UINT32 else dtype


@functools.lru_cache(maxsize=256)
def bounds(dtype: np.dtype, low: float, high: float) -> tuple[float, float]:
    """`min` and `max`, as ints if integers are binned between whole numbers or over their range.

    For float32 and the halves they are rounded to float32, so that a value clamped to a bound is
    counted, unless they would then be equal.
    """
    if value_dtype(dtype).kind in "iu":
        if low == high:
            return 0, 0
        if low % 1 == high % 1 == 0 and (dtype != UINT64 or 0 <= low < high < 2**64):
            return int(low), int(high)
    elif is_floating(dtype) and dtype != FLOAT64 and np.float32(low) != np.float32(high):
        return float(np.float32(low)), float(np.float32(high))
    return float(low), float(high)


def bound_dtype(dtype: np.dtype, bound: float) -> np.dtype:
    """The type in which a CUDA kernel takes what `bounds` gives."""
    return FLOAT64 if isinstance(bound, float) else UINT64 if dtype == UINT64 else INT64

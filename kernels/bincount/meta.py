from typing import Any

import numpy as np

import opframe

from ..common.axis import with_length
from ..common.gradient import check_like

NEGATIVE = "x must not be negative, got {0}"
PAST_LENGTH = "x must be in [0, length) = [0, {1}), got {0}"
PAST_GRADIENT = "x must be in [0, {1}), the bins of out_grad, got {0}"

INT64, FLOAT32, FLOAT64 = np.dtype("int64"), np.dtype("float32"), np.dtype("float64")


def bincount(
    x: Any, weights: Any, minlength: int, length: int | None, deterministic: bool, axis: int | None
) -> opframe.TensorMeta:
    if axis is None and len(x.shape) != 1:
        raise ValueError(f"x must be 1-D, got shape {x.shape}; give axis to count each row apart")
    if length is not None and minlength:
        raise ValueError(f"give length or minlength, not both; got {length} and {minlength}")
    if weights is not None and weights.shape != x.shape:
        raise ValueError(f"weights must have the shape of x, {x.shape}, got {weights.shape}")
    return opframe.TensorMeta(with_length(x.shape, axis, length), dtype_for(weights))


def bincount_grad(x: Any, weights: Any, out_grad: Any, axis: int | None) -> Any:
    check_like("out_grad", out_grad, bincount(x, weights, 0, None, False, axis))
    return weights


def dtype_for(weights: Any) -> np.dtype:
    if weights is None:
        return INT64
    return FLOAT64 if weights.dtype.kind in "biu" or weights.dtype == FLOAT64 else FLOAT32


def too_many_bins(largest: int, minlength: int, cause: MemoryError) -> MemoryError:
    """Name the value or the attribute that asked for more bins than fit."""
    culprit = f"minlength={minlength}" if minlength > largest else f"the value {largest} in x"
    return MemoryError(f"{culprit} calls for too many bins: {cause}")

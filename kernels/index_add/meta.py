from typing import Any

from opframe import TensorMeta

from ..common.axis import with_length

BAD_INDEX = "index must be in [-{1}, {1}), got {0}"


def index_add(
    x: TensorMeta, index: TensorMeta, value: TensorMeta, axis: int, alpha: Any
) -> TensorMeta:
    check_slices("x", x, index, value, axis)
    if x.dtype.kind in "biu" and isinstance(alpha, float) and not alpha.is_integer():
        raise ValueError(f"alpha must be a whole number for x of dtype {x.dtype}, got {alpha}")
    return x


def index_add_grad(
    index: TensorMeta, value: TensorMeta, out_grad: TensorMeta, axis: int, alpha: Any
) -> tuple[TensorMeta, TensorMeta]:
    check_slices("out_grad", out_grad, index, value, axis)
    return out_grad, value


def check_slices(name: str, x: TensorMeta, index: TensorMeta, value: TensorMeta, axis: int) -> None:
    if not x.ndim:
        raise ValueError(f"{name} must have at least one dimension, got shape ()")
    if not -x.ndim <= axis < x.ndim:
        allowed = f"[{-x.ndim}, {x.ndim})"
        raise ValueError(f"axis must be in {allowed} for {name} of shape {x.shape}, got {axis}")
    if index.ndim > 1:
        raise ValueError(f"index must be 1-D, got shape {index.shape}")
    if value.dtype != x.dtype:
        raise TypeError(f"value must have the dtype of {name}, {x.dtype}, got {value.dtype}")
    if value.shape != (wanted := with_length(x.shape, axis, index.size)):
        raise ValueError(
            f"value must have shape {wanted}, a slice of {name} along axis {axis} for each index, "
            f"got {value.shape}"
        )

"""What the routing ops ask of their inputs, on every backend."""

from typing import Any

import numpy as np

import opframe

from ..dtypes import INT32_MAX

BAD_SLOT = "slots holds {0}, which is neither -1 nor in [0, {1})"
REPEATED_SLOT = "slots holds {0} twice; each row takes at most one token"


def check_matrix(name: str, given: opframe.TensorMeta, axes: str) -> tuple[Any, Any]:
    """The two sizes of an input that must be 2-D."""
    if len(given.shape) != 2:
        raise ValueError(f"{name} must be 2-D, {axes}, got shape {given.shape}")
    return given.shape[0], given.shape[1]


def check_shape(name: str, given: opframe.TensorMeta, shape: tuple[Any, ...], why: str) -> None:
    if given.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, {why}, got {given.shape}")


def number_dtype(ids: np.dtype) -> np.dtype:
    """The dtype of counts and positions."""
    return ids if ids == np.int32 else np.dtype(np.int64)


def droppable_dtype(ids: np.dtype) -> np.dtype:
    """The dtype of ids among which -1 marks a dropped token."""
    return ids if ids.kind == "i" else np.dtype(np.int64)


def check_positions_fit(name: str, dtype: np.dtype, n: int, what: str = "elements") -> None:
    if dtype == np.int32 and n > INT32_MAX:
        raise ValueError(f"{name} has {n} {what}, more than int32 can count; use int64")

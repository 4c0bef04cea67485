"""The shapes and dtypes of the outputs of unique."""

import numpy as np

import opframe

from ..common.axis import split, with_length


def unique(
    x: opframe.TensorMeta,
    return_index: bool,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    dtype: np.dtype,
    sorted: bool,
) -> tuple[opframe.TensorMeta | None, ...]:
    length = split(x.shape, axis)[1]
    if dtype != np.int64:
        if dtype != np.int32:
            raise TypeError(f"dtype must be int32 or int64, got {dtype}")
        if (return_index or return_inverse or return_counts) and length >= 2**31:
            raise ValueError(f"dtype must be int64 to number {length} elements, got int32")
    return (
        opframe.TensorMeta(with_length(x.shape, axis, None), x.dtype),
        opframe.TensorMeta((None,), dtype) if return_index else None,
        opframe.TensorMeta((length,), dtype) if return_inverse else None,
        opframe.TensorMeta((None,), dtype) if return_counts else None,
    )

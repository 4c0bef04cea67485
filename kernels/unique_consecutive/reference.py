"""What unique_consecutive means, in NumPy: slow and obviously right."""

import numpy as np


def unique_consecutive(
    x: np.ndarray, return_inverse: bool, return_counts: bool, axis: int | None, dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    slices = x.reshape(-1) if axis is None else np.moveaxis(x, axis, 0)
    starts_run = np.ones(len(slices), bool)
    starts_run[1:] = (slices[1:] != slices[:-1]).any(axis=tuple(range(1, slices.ndim)))
    index = np.cumsum(starts_run) - 1
    return (
        np.compress(starts_run, x, axis),
        index.astype(dtype) if return_inverse else None,
        np.bincount(index).astype(dtype) if return_counts else None,
    )

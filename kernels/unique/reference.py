"""What unique means, in NumPy: slow and obviously right."""

import numpy as np


def unique(
    x: np.ndarray,
    return_index: bool,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    dtype: np.dtype,
    sorted: bool,
) -> tuple[np.ndarray | None, ...]:
    slices = x.reshape(-1) if axis is None else np.moveaxis(x, axis, 0)
    rows = slices.reshape(len(slices), slices[:1].size)
    if x.dtype.kind not in "biu":
        with np.errstate(invalid="ignore"):
            rows = rows.astype(np.float64)
    # A stable sort with NaN last. NaN is unequal to itself, and so starts a group.
    order = np.lexsort([np.arange(len(rows)), *rows.T[::-1]])
    starts = np.ones(len(rows), bool)
    starts[1:] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    indices, inverse = order[starts], np.empty_like(order)
    inverse[order] = np.cumsum(starts) - 1
    if not sorted:
        indices, inverse = np.unique(indices[inverse], return_inverse=True)
    return (
        np.take(x, indices, axis),
        indices.astype(dtype) if return_index else None,
        inverse.astype(dtype) if return_inverse else None,
        np.bincount(inverse).astype(dtype) if return_counts else None,
    )

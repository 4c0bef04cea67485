"""What segment_pool means, in NumPy: slow and obviously right."""

from typing import Any

import numpy as np


def segment_pool(x: np.ndarray, segment_ids: np.ndarray, pooltype: str) -> np.ndarray:
    ids = segment_ids.reshape(-1)
    wide = x.astype(np.int64 if x.dtype.kind == "i" else np.float64)
    out = np.zeros((ids[-1] + 1 if len(ids) else 0, *x.shape[1:]), wide.dtype)
    reduce: Any = {"SUM": np.sum, "MEAN": mean, "MAX": np.max, "MIN": np.min}[pooltype]
    for segment, start, count in zip(*np.unique(ids, True, return_counts=True), strict=True):
        out[segment] = reduce(wide[start : start + count], 0)
    return out.astype(x.dtype)


def mean(rows: np.ndarray, axis: int) -> np.ndarray:
    """The mean; of integers, rounded toward zero."""
    total, count = rows.sum(axis), rows.shape[axis]
    return (total - np.fmod(total, count)) // count if rows.dtype.kind == "i" else total / count

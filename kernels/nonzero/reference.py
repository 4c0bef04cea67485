"""What nonzero means, in NumPy."""

import numpy as np


def nonzero(x: np.ndarray, as_tuple: bool, length: int | None) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        rows = np.argwhere(np.atleast_1d(x != 0) if as_tuple else x != 0)
    if length is not None:
        rows = np.concatenate(
            [rows[:length], np.full((max(length - len(rows), 0), rows.shape[1]), -1)]
        )
    return np.ascontiguousarray(rows.T if as_tuple else rows, np.int64)

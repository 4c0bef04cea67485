import numpy as np


def bincount(
    x: np.ndarray,
    weights: np.ndarray | None,
    minlength: int,
    length: int | None,
    deterministic: bool,
) -> np.ndarray:
    bins = max(int(x.max(initial=-1)) + 1, minlength) if length is None else length
    if weights is None:
        return np.bincount(x, minlength=bins).astype(np.int64)
    if weights.dtype.kind == "i":  # Python's integers do not wrap or round.
        exact = np.zeros(bins, object)
        np.add.at(exact, x, weights.astype(object))
        return exact.astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.bincount(x, weights.astype(np.float64), minlength=bins)
        return sums.astype(np.float64 if weights.dtype == np.float64 else np.float32)

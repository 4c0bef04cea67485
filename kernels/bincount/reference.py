import numpy as np

from ..common.axis import split, with_length


def bincount(
    x: np.ndarray,
    weights: np.ndarray | None,
    minlength: int,
    length: int | None,
    deterministic: bool,
    axis: int | None,
) -> np.ndarray:
    bins = max(int(x.max()) + 1 if x.size else 0, minlength) if length is None else length
    shape = with_length(x.shape, axis, bins)
    places, size = places_in_output(x, axis, bins), int(np.prod(shape))
    if weights is None:
        return np.bincount(places, minlength=size).astype(np.int64).reshape(shape)
    if weights.dtype.kind in "biu":  # Python's integers do not wrap or round.
        exact = np.zeros(size, object)
        np.add.at(exact, places, weights.ravel().astype(object))
        return exact.astype(np.float64).reshape(shape)
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.bincount(places, weights.ravel().astype(np.float64), minlength=size)
        return sums.astype(np.float64 if weights.dtype == np.float64 else np.float32).reshape(shape)


def bincount_grad(
    x: np.ndarray, weights: np.ndarray, out_grad: np.ndarray, axis: int | None
) -> np.ndarray:
    return np.take_along_axis(out_grad, x.astype(np.int64), axis or 0).astype(weights.dtype)


def places_in_output(x: np.ndarray, axis: int | None, bins: int) -> np.ndarray:
    outer, length, inner = split(x.shape, axis)
    ids = x.astype(np.int64).reshape(outer, length, inner)
    return ((np.arange(outer)[:, None, None] * bins + ids) * inner + np.arange(inner)).ravel()

import numpy as np

from ..common.select.axes import or_last, reduced_shape
from ..common.select.reference import comparable, holding, rows_last, scattered


def kthvalue(
    x: np.ndarray, k: int, axis: int | None, keepdim: bool
) -> tuple[np.ndarray, np.ndarray]:
    rows = x.reshape(-1)[rows_last(x.shape, or_last(axis))]
    indices = np.array([holding(row, np.sort(row)[k - 1])[0] for row in comparable(rows)], np.int64)
    shape = reduced_shape(x.shape, or_last(axis), keepdim)
    return rows[np.arange(len(rows)), indices].reshape(shape), indices.reshape(shape)


def kthvalue_grad(
    x: np.ndarray,
    indices: np.ndarray,
    out_grad: np.ndarray,
    k: int,
    axis: int | None,
    keepdim: bool,
) -> np.ndarray:
    shape = reduced_shape(x.shape, or_last(axis), keepdim=True)
    return scattered(x, indices.reshape(shape), out_grad.reshape(shape), or_last(axis))

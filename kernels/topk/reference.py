import numpy as np

from ..common.select.axes import or_last
from ..common.select.reference import comparable, scattered


def topk(
    x: np.ndarray, k: int, axis: int | None, largest: bool, sorted: bool
) -> tuple[np.ndarray, np.ndarray]:
    rows, axis = np.atleast_1d(x), or_last(axis)
    place = np.unique(comparable(rows), return_inverse=True)[1].reshape(rows.shape)
    order = np.argsort(-place if largest else place, axis, kind="stable")
    indices = order.take(np.arange(k), axis)
    out = np.take_along_axis(rows, indices, axis)
    return (out, indices) if x.ndim or not k else (out.reshape(()), indices.reshape(()))


def topk_grad(
    x: np.ndarray, indices: np.ndarray, out_grad: np.ndarray, k: int, axis: int | None
) -> np.ndarray:
    if indices.ndim and (np.diff(np.sort(indices, or_last(axis)), axis=or_last(axis)) == 0).any():
        raise NotImplementedError("the result is unspecified where a row's indices repeat")
    return scattered(x, indices, out_grad, or_last(axis))

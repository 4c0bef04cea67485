import numpy as np

from .meta import reduced_shape, split_shape


def mode(x: np.ndarray, axis: int, keepdim: bool) -> tuple[np.ndarray, np.ndarray]:
    outer, length, inner = split_shape(x.shape, axis)
    rows = x.reshape(outer, length, inner).swapaxes(1, 2).reshape(-1, length)
    indices = np.array([last_position_of_mode(row) for row in rows], np.int64)
    shape = reduced_shape(x.shape, axis, keepdim)
    return rows[np.arange(len(rows)), indices].reshape(shape), indices.reshape(shape)


def last_position_of_mode(row: np.ndarray) -> int:
    if row.dtype.itemsize <= 2:
        row = row.astype(np.float32)
    values, counts = np.unique(row[row == row], return_counts=True)  # ascending, without NaN
    if not len(values):
        return len(row) - 1
    return int(np.flatnonzero(row == values[counts.argmax()])[-1])


def mode_grad(
    x: np.ndarray, indices: np.ndarray, out_grad: np.ndarray, axis: int, keepdim: bool
) -> np.ndarray:
    outer, length, inner = split_shape(x.shape, axis)
    x_grad = np.zeros((outer, length, inner), out_grad.dtype)
    reduced = (outer, 1, inner)
    np.put_along_axis(x_grad, indices.reshape(reduced), out_grad.reshape(reduced), axis=1)
    return x_grad.reshape(x.shape)

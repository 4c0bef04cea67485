import numpy as np

from ..mode.meta import split_shape


def mode_grad(
    x: np.ndarray, indices: np.ndarray, out_grad: np.ndarray, axis: int, keepdim: bool
) -> np.ndarray:
    outer, length, inner = split_shape(x.shape, axis)
    x_grad = np.zeros((outer, length, inner), out_grad.dtype)
    reduced = (outer, 1, inner)
    np.put_along_axis(x_grad, indices.reshape(reduced), out_grad.reshape(reduced), axis=1)
    return x_grad.reshape(x.shape)

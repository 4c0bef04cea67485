import numpy as np


def repeat_interleave_with_tensor_index(
    x: np.ndarray, repeats: np.ndarray, axis: int | None, output_size: int | None
) -> np.ndarray:
    return np.repeat(x, repeats, axis)


def repeat_interleave_with_tensor_index_grad(
    x: np.ndarray, repeats: np.ndarray, out_grad: np.ndarray, axis: int | None
) -> np.ndarray:
    sources = np.repeat(np.arange(x.size).reshape(x.shape), repeats, axis)
    sums = np.bincount(sources.ravel(), out_grad.ravel().astype(np.float64), x.size)
    return sums.reshape(x.shape).astype(x.dtype)

import numpy as np


def repeat_interleave_with_tensor_index(
    x: np.ndarray, repeats: np.ndarray, axis: int | None, output_size: int | None
) -> np.ndarray:
    return np.repeat(x, repeats.astype(np.int64), axis)


def repeat_interleave_with_tensor_index_grad(
    x: np.ndarray, repeats: np.ndarray, out_grad: np.ndarray, axis: int | None
) -> np.ndarray:
    sources = np.repeat(np.arange(x.size).reshape(x.shape), repeats.astype(np.int64), axis)
    sums = np.zeros(x.size, np.complex128 if x.dtype.kind == "c" else np.float64)
    np.add.at(sums, sources.ravel(), out_grad.ravel().astype(sums.dtype))
    return sums.reshape(x.shape).astype(x.dtype)

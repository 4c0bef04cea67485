import numpy as np

from ..repeat_interleave_with_tensor_index import reference


def repeat_interleave(
    x: np.ndarray, repeats: int, axis: int | None, output_size: int | None
) -> np.ndarray:
    return np.repeat(x, repeats, axis)


def repeat_interleave_grad(
    x: np.ndarray, out_grad: np.ndarray, repeats: int, axis: int | None
) -> np.ndarray:
    return reference.repeat_interleave_with_tensor_index_grad(x, np.array(repeats), out_grad, axis)

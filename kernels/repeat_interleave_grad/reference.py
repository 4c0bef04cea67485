"""What repeat_interleave_grad means, in NumPy: slow and obviously right."""

import numpy as np

from ..repeat_interleave_with_tensor_index_grad import reference


def repeat_interleave_grad(
    x: np.ndarray, out_grad: np.ndarray, repeats: int, axis: int | None
) -> np.ndarray:
    return reference.repeat_interleave_with_tensor_index_grad(x, np.array(repeats), out_grad, axis)

"""What repeat_interleave_with_tensor_index means, in NumPy: slow and obviously right."""

import numpy as np


def repeat_interleave_with_tensor_index(
    x: np.ndarray, repeats: np.ndarray, axis: int | None, output_size: int | None
) -> np.ndarray:
    return np.repeat(x, repeats, axis)

"""What repeat_interleave means, in NumPy: slow and obviously right."""

import numpy as np


def repeat_interleave(
    x: np.ndarray, repeats: int, axis: int | None, output_size: int | None
) -> np.ndarray:
    return np.repeat(x, repeats, axis)

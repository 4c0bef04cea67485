import numpy as np


def moe_permute(x: np.ndarray, slots: np.ndarray) -> np.ndarray:
    y = np.zeros((slots.size, x.shape[1]), x.dtype)
    s, j = np.nonzero(slots >= 0)
    y[slots[s, j]] = x[s]
    return y

import numpy as np

from ..moe_unpermute.reference import moe_unpermute


def moe_permute(x: np.ndarray, slots: np.ndarray) -> np.ndarray:
    y = np.zeros((slots.size, x.shape[1]), x.dtype)
    s, j = np.nonzero(slots >= 0)
    y[slots[s, j]] = x[s]
    return y


def moe_permute_grad(y_grad: np.ndarray, slots: np.ndarray) -> np.ndarray:
    return moe_unpermute(y_grad, slots, None)

import numpy as np

from ..moe_unpermute.reference import moe_unpermute


def moe_permute(x: np.ndarray, slots: np.ndarray, num_rows: int | None) -> np.ndarray:
    y = np.zeros((slots.size if num_rows is None else num_rows, x.shape[1]), x.dtype)
    s, j = np.nonzero(slots >= 0)
    y[slots[s, j]] = x[s]
    return y


def moe_permute_grad(y_grad: np.ndarray, slots: np.ndarray, num_rows: int | None) -> np.ndarray:
    parts = np.ascontiguousarray(y_grad).view(y_grad.real.dtype)
    return moe_unpermute(parts, slots, None).view(y_grad.dtype)

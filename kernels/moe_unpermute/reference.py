import numpy as np


def moe_unpermute(y: np.ndarray, slots: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    scale = np.ones(slots.shape) if weights is None else weights.astype(np.float64)
    out = np.zeros((len(slots), y.shape[1]))
    for j in range(slots.shape[1]):
        kept = slots[:, j] >= 0
        out[kept] += scale[kept, j, None] * y[slots[kept, j]].astype(np.float64)
    return out.astype(y.dtype)

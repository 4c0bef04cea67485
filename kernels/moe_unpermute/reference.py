import numpy as np


def moe_unpermute(y: np.ndarray, slots: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    scale = np.ones(slots.shape) if weights is None else weights.astype(np.float64)
    out = np.zeros((len(slots), y.shape[1]))
    for j in range(slots.shape[1]):
        kept = slots[:, j] >= 0
        out[kept] += scale[kept, j, None] * y[slots[kept, j]].astype(np.float64)
    return out.astype(y.dtype)


def moe_unpermute_grad(
    y: np.ndarray, slots: np.ndarray, out_grad: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    s, j = np.nonzero(slots >= 0)
    upstream = out_grad[s].astype(np.float64)
    y_grad = np.zeros_like(y)
    if weights is None:
        y_grad[slots[s, j]] = upstream
        return y_grad, None
    y_grad[slots[s, j]] = weights[s, j, None].astype(np.float64) * upstream
    weights_grad = np.zeros_like(weights)
    weights_grad[s, j] = (upstream * y[slots[s, j]].astype(np.float64)).sum(axis=1, initial=0.0)
    return y_grad, weights_grad

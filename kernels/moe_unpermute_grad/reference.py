import numpy as np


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

"""What segment_pool_grad means, in NumPy: slow and obviously right."""

import numpy as np


def segment_pool_grad(
    x: np.ndarray, segment_ids: np.ndarray, out: np.ndarray, out_grad: np.ndarray, pooltype: str
) -> np.ndarray:
    ids = segment_ids.reshape(-1)
    x_grad = out_grad[ids].astype(np.float64)
    if pooltype == "MEAN":
        x_grad = (x_grad.T / np.bincount(ids)[ids]).T
    elif pooltype != "SUM":
        x_grad = np.where(x == out[ids], x_grad, 0)
    return x_grad.astype(x.dtype)

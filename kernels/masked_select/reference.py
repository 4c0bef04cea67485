"""What masked_select means, in NumPy."""

import numpy as np


def masked_select(x: np.ndarray, mask: np.ndarray) -> np.ndarray:
    x, mask = np.broadcast_arrays(x, mask)
    return x.reshape(-1)[mask.reshape(-1)]


def masked_select_grad(x: np.ndarray, mask: np.ndarray, out_grad: np.ndarray) -> np.ndarray:
    sources = masked_select(np.arange(x.size).reshape(x.shape), mask)
    sums = np.zeros(x.size, np.complex128 if x.dtype.kind == "c" else np.float64)
    if np.broadcast(x, mask).size == x.size:
        sums[sources] = out_grad
    else:
        np.add.at(sums, sources, out_grad.astype(sums.dtype))
    return sums.astype(x.dtype).reshape(x.shape)

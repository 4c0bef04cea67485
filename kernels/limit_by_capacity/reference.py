import numpy as np


def limit_by_capacity(expert_count: np.ndarray, capacity: np.ndarray, n_worker: int) -> np.ndarray:
    if not capacity.size:
        return expert_count.copy()
    left = capacity.astype(np.uint64)
    out = expert_count.reshape(n_worker, capacity.size).copy()
    for worker in out:
        worker[:] = taken = np.minimum(worker.astype(np.uint64), left)
        left -= taken
    return out.reshape(expert_count.shape)

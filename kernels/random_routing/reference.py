import numpy as np


def random_routing(prob: np.ndarray, topk_value: np.ndarray, topk_idx: np.ndarray) -> np.ndarray:
    out = topk_idx.copy()
    out[2 * topk_value[:, 1].astype(np.float64) < prob.astype(np.float64), 1] = -1
    return out

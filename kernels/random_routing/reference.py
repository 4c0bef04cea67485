import numpy as np

from ..common.moe.rules import droppable_dtype


def random_routing(prob: np.ndarray, topk_value: np.ndarray, topk_idx: np.ndarray) -> np.ndarray:
    out = topk_idx.astype(droppable_dtype(topk_idx.dtype))
    out[2 * topk_value[:, 1].astype(np.float64) < prob.astype(np.float64), 1] = -1
    return out

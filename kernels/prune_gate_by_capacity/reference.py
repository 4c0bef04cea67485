import numpy as np

from ..common.moe.rules import droppable_dtype


def prune_gate_by_capacity(
    gate_idx: np.ndarray, expert_count: np.ndarray, n_expert: int, n_worker: int
) -> np.ndarray:
    left = expert_count.reshape(-1).tolist()
    out = np.full(gate_idx.size, -1, droppable_dtype(gate_idx.dtype))
    for i, expert in enumerate(gate_idx.reshape(-1).tolist()):
        if expert >= 0 and left[expert] > 0:
            left[expert] -= 1
            out[i] = expert
    return out.reshape(gate_idx.shape)

import opframe

from ..common.moe.rules import droppable_dtype

BAD_ID = "gate_idx holds {0}, which is neither -1 nor in [0, n_expert * n_worker) = [0, {1})"
BAD_COUNT = "expert_count[{1}] is {0}; a count must be at least 0"


def prune_gate_by_capacity(
    gate_idx: opframe.TensorMeta, expert_count: opframe.TensorMeta, n_expert: int, n_worker: int
) -> opframe.TensorMeta:
    if expert_count.size != n_expert * n_worker:
        raise ValueError(
            f"expert_count must have n_expert * n_worker = {n_expert} * {n_worker} elements, "
            f"got shape {expert_count.shape}"
        )
    return opframe.TensorMeta(gate_idx.shape, droppable_dtype(gate_idx.dtype))

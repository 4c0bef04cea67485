import numpy as np


def moe_route(
    expert_ids: np.ndarray, num_experts: int, capacity: int | None
) -> tuple[np.ndarray, ...]:
    flat = expert_ids.reshape(-1)
    by_expert = np.argsort(flat, kind="stable")
    experts = flat[by_expert]
    rank = np.arange(flat.size) - np.searchsorted(experts, experts)
    kept = by_expert[(experts >= 0) & (rank < (flat.size if capacity is None else capacity))]
    counts = np.bincount(flat[kept], minlength=num_experts)
    offsets = np.concatenate([[0], np.cumsum(counts)])
    order, slots = np.full(flat.size, -1), np.full(flat.size, -1)
    order[: kept.size] = kept
    slots[kept] = np.arange(kept.size)
    outputs = counts, offsets, order, slots.reshape(expert_ids.shape)
    return tuple(output.astype(expert_ids.dtype) for output in outputs)

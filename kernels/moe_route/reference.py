import numpy as np

from ..common.moe.rules import number_dtype


def moe_route(
    expert_ids: np.ndarray, num_experts: int, capacity: int | None, align: int
) -> tuple[np.ndarray, ...]:
    flat = expert_ids.reshape(-1).astype(np.int64)
    by_expert = np.argsort(flat, kind="stable")
    experts = flat[by_expert]
    rank = np.arange(flat.size) - np.searchsorted(experts, experts)
    is_kept = (experts >= 0) & (rank < (flat.size if capacity is None else capacity))
    kept = by_expert[is_kept]
    counts = np.bincount(flat[kept], minlength=num_experts)
    offsets = np.concatenate([[0], np.cumsum(-(-counts // align) * align)])
    order, slots = np.full(flat.size + num_experts * (align - 1), -1), np.full(flat.size, -1)
    slots[kept] = offsets[flat[kept]] + rank[is_kept]
    order[slots[kept]] = kept
    outputs = counts, offsets, order, slots.reshape(expert_ids.shape)
    return tuple(output.astype(number_dtype(expert_ids.dtype)) for output in outputs)

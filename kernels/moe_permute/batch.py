from typing import Any

from ..common.batching import can_join, joined, moved_ids, parted


def moe_permute(xp: Any, x: Any, slots: Any) -> Any:
    count, tokens, k = slots.shape
    if not can_join(slots, tokens * k):
        return NotImplemented
    slots = joined(xp, moved_ids(xp, slots, tokens * k))
    return parted(xp, xp.run("moe_permute", joined(xp, x), slots), count)


def moe_permute_grad(xp: Any, y_grad: Any, slots: Any) -> Any:
    if not can_join(slots, y_grad.shape[1]):
        return NotImplemented
    slots = joined(xp, moved_ids(xp, slots, y_grad.shape[1]))
    return parted(xp, xp.run("moe_permute_grad", joined(xp, y_grad), slots), y_grad.shape[0])

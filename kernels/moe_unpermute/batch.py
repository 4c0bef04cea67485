from typing import Any

from ..common.batching import can_join, joined, moved_ids, parted


def moe_unpermute(xp: Any, y: Any, slots: Any, weights: Any) -> Any:
    if not can_join(slots, y.shape[1]):
        return NotImplemented
    arrays = y, moved_ids(xp, slots, y.shape[1]), weights
    return parted(xp, xp.run("moe_unpermute", *(joined(xp, x) for x in arrays)), y.shape[0])


def moe_unpermute_grad(xp: Any, y: Any, slots: Any, out_grad: Any, weights: Any) -> Any:
    if not can_join(slots, y.shape[1]):
        return NotImplemented
    arrays = y, moved_ids(xp, slots, y.shape[1]), out_grad, weights
    grads = xp.run("moe_unpermute_grad", *(joined(xp, x) for x in arrays))
    return [parted(xp, grad, y.shape[0]) for grad in grads]

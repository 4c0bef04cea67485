from typing import Any

from ..common.batching import can_join, joined, moved_ids, parted


def index_add(xp: Any, x: Any, index: Any, value: Any, axis: int, alpha: Any) -> Any:
    axis %= x.ndim - 1
    if not can_join(index, x.shape[axis + 1]):
        return NotImplemented
    index = xp.reshape(moved_ids(xp, index, x.shape[axis + 1], from_end=True), (-1,))
    out = xp.run("index_add", joined(xp, x, axis), index, joined(xp, value, axis), axis, alpha)
    return parted(xp, out, x.shape[0], axis)


def index_add_grad(xp: Any, index: Any, value: Any, out_grad: Any, axis: int, alpha: Any) -> Any:
    axis %= out_grad.ndim - 1
    if not can_join(index, out_grad.shape[axis + 1]):
        return NotImplemented
    index = xp.reshape(moved_ids(xp, index, out_grad.shape[axis + 1], from_end=True), (-1,))
    arrays = joined(xp, value, axis), joined(xp, out_grad, axis)
    grads = xp.run("index_add_grad", index, *arrays, axis, alpha)
    return [parted(xp, grad, out_grad.shape[0], axis) for grad in grads]

from typing import Any

from ..common.batching import can_join, joined, moved_ids, parted


def segment_pool(
    xp: Any, x: Any, segment_ids: Any, pooltype: str, num_segments: int | None, sorted: bool
) -> Any:
    if num_segments is None or not can_join(segment_ids, num_segments):
        return NotImplemented
    count, ids = x.shape[0], joined(xp, moved_ids(xp, segment_ids, num_segments))
    out = xp.run("segment_pool", joined(xp, x), ids, pooltype, count * num_segments, sorted)
    return parted(xp, out, count)


def segment_pool_grad(
    xp: Any, x: Any, segment_ids: Any, out: Any, out_grad: Any, **attrs: Any
) -> Any:
    if not can_join(segment_ids, out.shape[1]):
        return NotImplemented
    arrays = x, moved_ids(xp, segment_ids, out.shape[1]), out, out_grad
    x_grad = xp.run("segment_pool_grad", *(joined(xp, array) for array in arrays), **attrs)
    return parted(xp, x_grad, x.shape[0])

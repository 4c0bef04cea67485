from typing import Any

from ..common.batching import can_join, joined, moved_ids, parted


def moe_permute(xp: Any, x: Any, slots: Any, num_rows: int | None) -> Any:
    """It serves the backward op too, which takes the same but for its first array."""
    count, tokens, k = slots.shape
    rows = tokens * k if num_rows is None else num_rows
    if not can_join(slots, rows):
        return NotImplemented
    slots = joined(xp, moved_ids(xp, slots, rows))
    return parted(xp, xp.run(xp.op.name, joined(xp, x), slots, count * rows), count)


moe_permute_grad = moe_permute

from typing import Any

from ..common.batching import can_join, moved_ids, parted


def number_count(xp: Any, numbers: Any, upper_range: int) -> Any:
    if not can_join(numbers, upper_range):
        return NotImplemented
    count = numbers.shape[0]
    counts = xp.run("number_count", moved_ids(xp, numbers, upper_range), count * upper_range)
    return parted(xp, counts, count)

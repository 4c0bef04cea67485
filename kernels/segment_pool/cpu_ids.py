"""The test that segment ids are sorted, on the CPU."""

import numpy as np

import opframe
from opframe.half import load

from ..common.loops import loop

# Ids that take a thread long enough to be worth waking it.
GRAIN = 1 << 18


def misplaced_id(ctx: opframe.CPUContext, ids: np.ndarray) -> int | None:
    """The first id that is negative or less than the one before, if there is one."""
    if not any(ctx.parallel_for(count_descents, ids.size, ids, grain=GRAIN)):
        return None
    return ids[0] if ids[0] < 0 else ids[1:][np.argmax(ids[1:] < ids[:-1])]


@loop
def count_descents(start: int, stop: int, ids: np.ndarray) -> int:
    descents = int(stop > 0 and ids[0] < 0)
    for row in range(max(start, 1), stop):
        descents += load(ids, row) < load(ids, row - 1)
    return descents

import numpy as np

import opframe

from ..common.dtypes import INTEGERS
from ..common.moe.cpu_ids import number_at
from .meta import BAD_CAPACITY, BAD_COUNT

# Fewer counts than this take less time than waking a thread.
MIN_COUNTS_PER_THREAD = 1 << 17
# The experts that are served at a time, so that their capacities stay in the first-level cache.
COLUMNS = 1024
# A thread with fewer experts would fetch its neighbours' counts too, in every worker's row.
MIN_EXPERTS_PER_THREAD = 256


@opframe.register_kernel("limit_by_capacity", backend="cpu", dtypes=INTEGERS)
def limit_by_capacity(
    ctx: opframe.CPUContext, expert_count: opframe.Tensor, capacity: opframe.Tensor, n_worker: int
) -> opframe.Tensor:
    out, shape = ctx.output(), (n_worker, capacity.size)
    if not out.size:  # NumPy refuses an empty shape with too many rows.
        return out
    arrays = expert_count.data.reshape(shape), capacity.data, out.data.reshape(shape)
    grain = max(MIN_COUNTS_PER_THREAD // n_worker + 1, MIN_EXPERTS_PER_THREAD)
    for count, room in ctx.parallel_for(_hand_out, capacity.size, *arrays, grain=grain):
        if count < 0:
            ctx.report(BAD_COUNT, count)
        elif room < 0:
            ctx.report(BAD_CAPACITY, room)
    return out


@opframe.jit
def _hand_out(
    start: int, stop: int, counts: np.ndarray, capacity: np.ndarray, out: np.ndarray
) -> tuple[int, int]:
    """Serves a range of experts. Returns the lowest count and capacity, if they are negative."""
    lowest_count = lowest_capacity = 0
    left = np.empty(COLUMNS, np.int64)
    for first in range(start, stop, COLUMNS):
        columns = min(COLUMNS, stop - first)
        for i in range(columns):
            lowest_capacity = min(lowest_capacity, number_at(capacity, first + i))
            left[i] = max(number_at(capacity, first + i), 0)
        for worker in range(len(counts)):
            wanted, given = counts[worker][first:], out[worker][first:]
            for i in range(columns):
                lowest_count = min(lowest_count, number_at(wanted, i))
                given[i] = taken = min(max(number_at(wanted, i), 0), left[i])
                left[i] -= taken
    return lowest_count, lowest_capacity

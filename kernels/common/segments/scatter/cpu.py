"""`reduce_by_id` on the CPU: start `out` as the base, then update the slots that have rows."""

import numpy as np

import opframe
from opframe import Tensor

from ..cpu import reduce_sorted
from ..cpu_routes import check_ids
from ..pools import factor
from ..routes import Routes
from .cpu_order import group_by_id
from .cpu_tables import reduce_in_tables

# Bytes that take a thread long enough to be worth waking it.
COPY_GRAIN = 1 << 19
# Rows up to this width cost less to add to a table that misses the cache than to sort.
MAX_SCATTERED_WIDTH = 8
# A table with this many sums stays in the second-level cache.
MAX_CACHED_CELLS = 1 << 15
# With more slots than this for each row, clearing and reading a table takes longer than a sort,
MAX_SLOTS_PER_ROW = 8
# unless all of `out` is as small as this.
MAX_TINY_OUT = 1 << 12


def reduce_by_id(
    ctx: opframe.CPUContext,
    routes: Routes,
    values: Tensor,
    out: Tensor,
    pool: int,
    base: Tensor | None = None,
    alpha: int | float = 1,
) -> None:
    if base is None:
        ctx.zero(out)
    elif base is not out:
        arrays = base.data.reshape(-1).view(np.uint8), out.data.reshape(-1).view(np.uint8)
        ctx.parallel_for(copy_range, out.nbytes, *arrays, grain=COPY_GRAIN)
    scale = factor(alpha, values.dtype)
    if not values.size or not out.size:
        all_good = not routes.length
    elif suits_tables(routes, out):
        all_good = reduce_in_tables(ctx, routes, values, out, pool, scale)
    else:
        keys, order = group_by_id(ctx, routes)
        all_good = len(keys) == routes.length
        if len(keys):
            shape = routes.outer, routes.length, routes.width
            reduce_sorted(ctx, values, keys, out, shape, routes.slots, pool, order, scale)
    if not all_good:
        check_ids(ctx, routes)


def suits_tables(routes: Routes, out: Tensor) -> bool:
    if routes.slots > MAX_SLOTS_PER_ROW * routes.length:
        return out.size <= MAX_TINY_OUT
    return routes.width <= MAX_SCATTERED_WIDTH or routes.slots * routes.width <= MAX_CACHED_CELLS


def copy_range(start: int, stop: int, source: np.ndarray, target: np.ndarray) -> None:
    target[start:stop] = source[start:stop]

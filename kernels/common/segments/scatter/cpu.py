"""`reduce_by_id` on the CPU: narrow rows are added to tables, and wide ones are read in order."""

import numpy as np

import opframe
from opframe import Tensor
from opframe.half import load, store

from ...loops import loop
from ..cpu import reduce_sorted, rows_up_to
from ..cpu_routes import as_bytes, check_ids
from ..pools import factor, read_as
from ..routes import Routes
from .cpu_order import group_by_id
from .cpu_tables import lay_out, reduce_in_tables

# Bytes that take a thread long enough to be worth waking it.
COPY_GRAIN = 1 << 19
# Rows up to this width cost less to add to a table that misses the cache than to sort.
MAX_SCATTERED_WIDTH = 8
# Wider rows go to a table too, and so are read in order, if it stays in the last-level cache and
# has enough rows for each slot to pay for clearing and reading it.
MAX_SHARED_CACHE_CELLS, MIN_ROWS_PER_SLOT = 1 << 20, 8
# Rows this wide are read as fast in any order.
MIN_STREAMED_WIDTH = 256
# With more slots than this for each row, clearing and reading a table takes longer than a sort.
MAX_SLOTS_PER_ROW = 8
# A table this small costs less than the steps of a sort do in Python.
MAX_TINY_OUT = 1 << 13
# For shorter rows, it is quicker to copy them all than to skip those that a sum will write.
MIN_SKIPPED_BYTES = 256


def reduce_by_id(
    ctx: opframe.CPUContext,
    routes: Routes,
    values: Tensor,
    out: Tensor,
    pool: int,
    base: Tensor | None = None,
    alpha: int | float = 1,
) -> None:
    ids, outer, length, slots, width, *_ = routes
    scale, all_good = factor(alpha, read_as(values.dtype, pool)), not length
    if not values.size or not out.size:
        start_from(ctx, base, out)
    elif (
        suits_tables(routes, out)
        and (layout := lay_out(outer, length, slots, width, pool, values.nbytes + ids.nbytes))[-1]
    ):
        if base is None:
            ctx.zero(base := out)
        all_good = reduce_in_tables(ctx, routes, layout, values, base, out, pool, scale)
    else:
        keys, order = group_by_id(ctx, routes)
        all_good, row_bytes = len(keys) == length, out.nbytes // (outer * slots)
        if base is None or base is out or row_bytes < MIN_SKIPPED_BYTES:
            start_from(ctx, base, out)
        else:
            arguments = as_bytes(base), as_bytes(out), keys, slots, row_bytes
            grain = -(-COPY_GRAIN // row_bytes)
            ctx.parallel_for(copy_unnamed, outer * slots, *arguments, grain=grain)
        if len(keys):
            shape = outer, length, width
            reduce_sorted(ctx, values, keys, out, shape, slots, pool, order, base, scale)
    if not all_good:
        check_ids(ctx, routes)


def suits_tables(routes: Routes, out: Tensor) -> bool:
    _, _, length, slots, width, *_ = routes
    if out.size <= MAX_TINY_OUT:
        return True
    if width <= MAX_SCATTERED_WIDTH:
        return slots <= MAX_SLOTS_PER_ROW * length
    fits = width < MIN_STREAMED_WIDTH and slots * width <= MAX_SHARED_CACHE_CELLS
    return fits and length >= MIN_ROWS_PER_SLOT * slots


def start_from(ctx: opframe.CPUContext, base: Tensor | None, out: Tensor) -> None:
    if base is None:
        ctx.zero(out)
    elif base is not out and out.nbytes < COPY_GRAIN:
        out.data[...] = base.data
    elif base is not out:
        ctx.parallel_for(copy_range, out.nbytes, as_bytes(base), as_bytes(out), grain=COPY_GRAIN)


def copy_range(start: int, stop: int, source: np.ndarray, target: np.ndarray) -> None:
    target[start:stop] = source[start:stop]


@loop
def copy_unnamed(
    start: int,
    stop: int,
    base: np.ndarray,
    out: np.ndarray,
    keys: np.ndarray,
    slots: int,
    row_bytes: int,
) -> None:
    """Copy those of these rows, numbered through the slabs, whose slot is not among the keys."""
    slot = start % slots
    place = rows_up_to(keys, slot - 1, 0)
    for row in range(start, stop):
        if place < len(keys) and load(keys, place) == slot:
            place = rows_up_to(keys, slot, place)
        else:
            for k in range(row * row_bytes, (row + 1) * row_bytes):
                store(out, k, load(base, k))
        slot += 1
        if slot == slots:
            slot = place = 0

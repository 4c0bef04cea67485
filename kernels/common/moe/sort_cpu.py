"""The stable counting sort of tokens by expert, on the CPU.

Each thread counts one tile of the ids. A scan turns the counts into a cursor for each tile
and expert, and each thread then places its own tile in order.
"""

import numpy as np

import opframe

from ..loops import loop

# Shorter tiles take less time than waking a thread twice.
MIN_TILE = 1 << 16
# The most that the table of cursors may take.
MAX_TABLE_BYTES = 48 << 20
# Keeps two threads' cursors off one cache line.
ROW_PADDING = 16


def sort(
    ctx: opframe.CPUContext,
    ids: opframe.Tensor,
    experts: int,
    bad_id: str,
    *,
    capacity: int | None = None,
    limits: opframe.Tensor | None = None,
    cum_count: opframe.Tensor | None = None,
    bad_size: str = "",
    counts: opframe.Tensor | None = None,
    offsets: opframe.Tensor | None = None,
    order: opframe.Tensor | None = None,
    slots: opframe.Tensor | None = None,
    kept_ids: opframe.Tensor | None = None,
) -> None:
    """Fills the outputs that are given: those of moe_route, and the ids with -1 where dropped.

    An expert keeps its first `capacity` or `limits[expert]` tokens. `bad_id` is the message for
    (id, experts); `bad_size` for a negative (limit, expert), or for a (cum_count value, expert,
    right value) that does not match the ids.
    """
    flat, n = ids.data.reshape(-1), ids.size
    row_size = experts + ROW_PADDING
    rows = max(1, min(ctx.threads, n // max(MIN_TILE, experts), MAX_TABLE_BYTES // 8 // row_size))
    tile = -(-n // rows)
    table = ctx.zeros((rows, row_size), "int64").data
    for bad in ctx.parallel_for(_count, rows, flat, tile, experts, table):
        if bad != -1:
            ctx.report(bad_id, bad, experts)

    starts = ctx.zeros((experts + 1,), "int64").data
    if limits is None:
        starts[1:] = n if capacity is None else min(capacity, n)
    else:
        starts[1:] = limits.data.reshape(-1)
    if limits is not None and starts.min() < 0:
        ctx.report(bad_size, int(starts.min()), int(starts.argmin()) - 1)
    _scan(table, starts)
    if cum_count is not None:
        for expert in np.flatnonzero(cum_count.data != starts[1:])[:1].tolist():
            ctx.report(bad_size, int(cum_count.data[expert]), expert, int(starts[expert + 1]))

    absent = np.empty(0, flat.dtype)
    outputs = [absent if out is None else out.data.reshape(-1) for out in (order, slots, kept_ids)]
    ctx.parallel_for(_place, rows, flat, tile, table, starts, *outputs)
    outputs[0][starts[-1] :] = -1
    if counts is not None:
        counts.data[:] = starts[1:] - starts[:-1]
    if offsets is not None:
        offsets.data[:] = starts


@loop
def _count(
    start: int, stop: int, ids: np.ndarray, tile: int, experts: int, table: np.ndarray
) -> int:
    """Counts tiles into their rows. Returns an id that is not allowed, or -1."""
    bad = -1
    for row in range(start, stop):
        counts = table[row]
        for expert in ids[row * tile : (row + 1) * tile]:
            if 0 <= expert < experts:
                counts[expert] += 1
            elif expert != -1:
                bad = expert
    return bad


@loop
def _scan(table: np.ndarray, starts: np.ndarray) -> None:
    """Turns the counts into cursors, and the limits in `starts[1:]` into the experts' ends."""
    for expert in range(len(starts) - 1):
        start = cursor = starts[expert]
        for row in range(len(table)):
            count = table[row, expert]
            table[row, expert] = cursor
            cursor += count
        starts[expert + 1] = start + max(0, min(cursor - start, starts[expert + 1]))


@loop
def _place(
    start: int,
    stop: int,
    ids: np.ndarray,
    tile: int,
    table: np.ndarray,
    starts: np.ndarray,
    order: np.ndarray,
    slots: np.ndarray,
    kept_ids: np.ndarray,
) -> None:
    for row in range(start, stop):
        cursors = table[row]
        for i in range(row * tile, min((row + 1) * tile, len(ids))):
            expert, slot = ids[i], -1
            if 0 <= expert < len(starts) - 1 and cursors[expert] < starts[expert + 1]:
                slot = cursors[expert]
                cursors[expert] = slot + 1
                if slot < len(order):
                    order[slot] = i
            if len(slots):
                slots[i] = slot
            if len(kept_ids):
                kept_ids[i] = expert if slot >= 0 else -1

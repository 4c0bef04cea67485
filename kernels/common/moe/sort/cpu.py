"""The stable counting sort of tokens by expert, on the CPU.

Each thread counts one tile of the ids. A scan turns the counts into a cursor for each tile
and expert, and each thread then places its own tile in order.
"""

import numpy as np

import opframe
from opframe.half import load, store

from ...dtypes import INT32_MAX
from ...loops import loop, subroutine
from ...simd import prefetch
from ..cpu_ids import number_at
from ..rules import number_dtype

# Shorter tiles take less time than waking a thread twice.
MIN_TILE = 1 << 16
# A tile has this many ids for each of its cursors, so that more threads add little work.
MIN_IDS_PER_CURSOR = 4
# The most that the cursors and bursts of all tiles may take.
MAX_TABLE_BYTES = 32 << 20
# Keeps two threads' cursors off one cache line.
ROW_PADDING = 16
# This many cursors stay in the caches, or this many experts with their latest writes to `order`.
MAX_CACHED_CURSORS, MAX_CACHED_EXPERTS = 1 << 15, 1 << 12
# With more, memory is asked for this many ids ahead: about as many misses as a core overlaps.
AHEAD = 16
# The shape of a typical first-level cache.
LINE_BYTES, CACHE_SETS, CACHE_WAYS = 64, 64, 8
# Experts with equal counts write to `order` at equal strides, and so crowd into a few of those sets
# and evict each other. Each then collects this many positions, and writes them in one burst.
BURST = 32
# Chance does not give a set this many times its share of the experts.
CROWDING = 4
# A shorter `order` stays in the second-level cache however it is written.
MIN_BURST_IDS = 1 << 17


def sort(
    ctx: opframe.CPUContext,
    ids: opframe.Tensor,
    experts: int,
    bad_id: str,
    *,
    capacity: int | None = None,
    align: int = 1,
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

    An expert keeps its first `capacity` or `limits[expert]` tokens, from a multiple of `align` on.
    `bad_id` is the message for (id, experts); `bad_size` for a negative (limit, expert), or for a
    (cum_count value, expert, right value) that does not match the ids.
    """
    flat, n = ids.data.reshape(-1), ids.size
    cached = experts <= (MAX_CACHED_CURSORS if order is None else MAX_CACHED_EXPERTS)
    long_order = order is not None and min(order.size, n) >= MIN_BURST_IDS
    burst_size = experts * (BURST + 1) if cached and long_order and experts > CACHE_WAYS else 0
    table = _zeroed_table(ctx, n, experts, align, burst_size, counts)
    rows = len(table)
    tile, ahead = -(-n // rows), None if cached else AHEAD
    for bad in ctx.parallel_for(_count, rows, flat, tile, experts, table, ahead):
        if bad != -1:
            ctx.report(bad_id, bad, experts)

    starts = (ctx.empty(experts + 1, "int64") if offsets is None else offsets).data
    each = None if limits is None else limits.data.reshape(-1)
    if each is not None and each.min(initial=0) < 0:
        ctx.report(bad_size, int(each.min()), int(each.argmin()))
    capacity = n if capacity is None else min(capacity, n)
    absent = np.empty(0, number_dtype(flat.dtype))
    outputs = [absent if out is None else out.data.reshape(-1) for out in (order, slots, kept_ids)]
    stops = starts[1:] if align == 1 else ctx.empty(experts, starts.dtype).data
    drops = _scan(table, capacity, each, align, starts, stops, outputs[0])
    if cum_count is not None and (wrong := cum_count.data != starts[1:]).any():
        expert = int(wrong.argmax())
        ctx.report(bad_size, int(cum_count.data[expert]), expert, int(starts[expert + 1]))

    bursts = None
    if burst_size and crowded(starts, absent.itemsize):
        bursts = ctx.empty((rows, burst_size + ROW_PADDING), table.dtype).data
    ctx.parallel_for(_place, rows, flat, tile, table, stops, drops, ahead, bursts, *outputs)
    outputs[0][starts[-1] :] = -1
    if counts is not None:
        np.subtract(stops, starts[:-1], out=counts.data)


def _zeroed_table(
    ctx: opframe.CPUContext,
    n: int,
    experts: int,
    align: int,
    burst_size: int,
    counts: opframe.Tensor | None,
) -> np.ndarray:
    """A row of cursors for each tile. A lone row borrows `counts`, which is written last."""
    dtype = np.dtype(np.int32 if n + experts * (align - 1) <= INT32_MAX else np.int64)
    row_size = experts + ROW_PADDING
    worthwhile = n // max(MIN_TILE, MIN_IDS_PER_CURSOR * experts, burst_size)
    affordable = MAX_TABLE_BYTES // ((row_size + burst_size) * dtype.itemsize)
    rows = min(ctx.threads, worthwhile, affordable)
    if rows > 1 or counts is None:
        return ctx.zeros((max(rows, 1), row_size), dtype).data
    table = counts.data.view(dtype)[None, :experts]
    table.fill(0)
    return table


@subroutine
def _later_expert(ids: np.ndarray, i: int, experts: int) -> int:
    """The expert of token i, or some other if there is no such token or expert."""
    return min(max(number_at(ids, min(i, len(ids) - 1)), 0), experts - 1)


@loop
def _count(
    start: int,
    stop: int,
    ids: np.ndarray,
    tile: int,
    experts: int,
    table: np.ndarray,
    ahead: int | None,
) -> int:
    """Counts tiles into their rows. Returns an id that is not allowed, or -1."""
    bad = -1
    for row in range(start, stop):
        counts = table[row]
        for i in range(row * tile, min((row + 1) * tile, len(ids))):
            if ahead is not None:
                prefetch(counts, _later_expert(ids, i + 2 * ahead, experts))
            expert = number_at(ids, i)
            if 0 <= expert < experts:
                store(counts, expert, load(counts, expert) + 1)
            elif expert != -1:
                bad = expert
    return bad


@loop
def _scan(
    table: np.ndarray,
    capacity: int,
    limits: np.ndarray | None,
    align: int,
    starts: np.ndarray,
    stops: np.ndarray,
    order: np.ndarray,
) -> bool:
    """Turns the counts into cursors, and says whether any expert drops a token.

    It fills `starts`, `stops`, which are where the experts' tokens end, and the padding in `order`.
    """
    start = starts[0] = 0
    drops = False
    for expert in range(len(starts) - 1):
        cursor = start
        for row in range(len(table)):
            count = table[row, expert]
            table[row, expert] = cursor
            cursor += count
        start += max(
            0, min(cursor - start, capacity if limits is None else number_at(limits, expert))
        )
        drops |= start < cursor
        store(stops, expert, start)
        for _ in range(-start % align if align > 1 else 0):
            store(order, start, -1)
            start += 1
        store(starts, expert + 1, start)
    return drops


def crowded(starts: np.ndarray, itemsize: int) -> bool:
    """Whether too many experts start their part of `order` in the same cache set."""
    busy = starts[:-1][np.diff(starts) >= BURST]
    sharing = np.bincount(busy // (LINE_BYTES // itemsize) % CACHE_SETS).max(initial=0)
    return bool(sharing > CACHE_WAYS + CROWDING * len(busy) // CACHE_SETS)


@subroutine
def _write_burst(bursts: np.ndarray, expert: int, stop: int, order: np.ndarray) -> None:
    """An expert has BURST positions, by slot modulo BURST, and then its first unwritten slot."""
    base = expert * (BURST + 1)
    start = load(bursts, base + BURST)
    source = base + (start & (BURST - 1))
    for k in range(min(stop, len(order)) - start):
        store(order, start + k, load(bursts, source + k))
    store(bursts, base + BURST, stop)
    for k in range(0, BURST, 8):  # the cache lines of its next burst
        prefetch(order, stop + k)


@loop
def _place(
    start: int,
    stop: int,
    ids: np.ndarray,
    tile: int,
    table: np.ndarray,
    stops: np.ndarray,
    drops: bool,
    ahead: int | None,
    bursts: np.ndarray | None,
    order: np.ndarray,
    slots: np.ndarray,
    kept_ids: np.ndarray,
) -> None:
    experts = len(stops)
    for row in range(start, stop):
        cursors = table[row]
        if bursts is not None:
            burst = bursts[row]
            for expert in range(experts):
                store(burst, expert * (BURST + 1) + BURST, load(cursors, expert))
        for i in range(row * tile, min((row + 1) * tile, len(ids))):
            if ahead is not None:
                far = _later_expert(ids, i + 2 * ahead, experts)
                prefetch(cursors, far)
                if drops:
                    prefetch(stops, far)
                if len(order):
                    prefetch(order, load(cursors, _later_expert(ids, i + ahead, experts)))
            expert, slot = number_at(ids, i), -1
            if 0 <= expert < experts:
                cursor = load(cursors, expert)
                if not drops or cursor < load(stops, expert):
                    slot = cursor
                    store(cursors, expert, slot + 1)
                    if bursts is not None:
                        store(burst, expert * (BURST + 1) + (slot & (BURST - 1)), i)
                        if (slot + 1) & (BURST - 1) == 0:
                            _write_burst(burst, expert, slot + 1, order)
                    elif slot < len(order):
                        store(order, slot, i)
            if len(slots):
                store(slots, i, slot)
            if len(kept_ids):
                store(kept_ids, i, expert if slot >= 0 else -1)
        if bursts is not None:
            for expert in range(experts):
                _write_burst(burst, expert, load(cursors, expert), order)

"""Reduce rows by id with no sort, in a table that has a wide sum for each element of the result.

If the table is small beside the input, the rows are cut into pieces with a table each, and those
are joined in order. The cut depends on the shapes alone. Otherwise threads take different tables,
or ranges of one table's slots, so that each slot meets its rows in order.
"""

from typing import Any

import numpy as np

import opframe
from opframe import Tensor
from opframe.half import load, store

from ...loops import loop
from ..cpu import GRAIN, extreme, finish
from ..cpu_routes import flat_ids, flat_values, slot_of
from ..pools import MAX, MEAN, SUM
from ..routes import Routes

# A piece has this many terms for each sum in its table, so that joining the tables costs little.
TERMS_PER_CELL = 16
MAX_PIECES = 64
# The tables take this much, or else twice the input.
SCRATCH_BYTES = 1 << 25
# Up to this many sums, rows take turns at copies of the table, so that equal neighbours do not
# wait for each other. The copies still fit the first-level cache.
MAX_COPIED_CELLS, COPIES = 1 << 10, 4
# Each range of slots reads all the ids, so more threads than this gain nothing.
MAX_RANGES = 4
# Small tables are filled this many sums at a time, to stay in the cache until they are read.
BATCH_CELLS = 1 << 14


class Tables:
    """One call's arrays and sizes, for the two loops."""

    def __init__(self, routes: Routes, values: Tensor, out: Tensor, pool: int, alpha: Any) -> None:
        self.routes, self.pool, self.alpha = routes, pool, alpha
        self.ids, self.values, self.out = flat_ids(routes.ids), *map(flat_values, (values, out))
        self.budget = max(SCRATCH_BYTES, 2 * (values.nbytes + routes.ids.nbytes))
        self.slot_bytes = 8 * (routes.width + (pool != SUM))

    def blank(self, shape: tuple[int, ...], slots: int) -> tuple[np.ndarray, np.ndarray]:
        """The sums and the counts of tables with no rows. Each has a spare slot, for other ids."""
        wide = self.alpha.dtype
        if self.pool <= MEAN:
            identity: Any = -0.0  # Adding it changes nothing, not even -0.
        else:
            ends = (
                (-np.inf, np.inf) if wide.kind == "f" else (np.iinfo(wide).min, np.iinfo(wide).max)
            )
            identity = ends[self.pool != MAX]
        sums = np.full((*shape, (slots + 1) * self.routes.width), identity, wide)
        return sums, np.zeros((*shape, 0 if self.pool == SUM else slots + 1), np.int64)

    def fill(self, sums: np.ndarray, counts: np.ndarray, slab: int, rows: range, low: int) -> bool:
        """Add rows to tables of shape (slabs, copies). Says whether all their ids are good."""
        r = self.routes
        return fill_tables(
            sums.reshape(-1), counts.reshape(-1), *sums.shape, self.ids, r.wrap, r.slots, low,
            self.values[slab * r.length * r.width :], r.length, r.width, rows.start, rows.stop,
            self.pool, self.alpha,
        )  # fmt: skip

    def write(self, sums: np.ndarray, counts: np.ndarray, slab: int, low: int) -> None:
        """Update `out` from a table for each slab."""
        r = self.routes
        out = self.out[(slab * r.slots + low) * r.width :]
        sizes = len(sums), sums.shape[-1], r.slots, r.width
        write_tables(sums.reshape(-1), counts.reshape(-1), *sizes, out, self.pool, self.alpha)


def reduce_in_tables(
    ctx: opframe.CPUContext, routes: Routes, values: Tensor, out: Tensor, pool: int, alpha: Any
) -> bool:
    """Update `out`, as `reduce_sorted` does with an `alpha`. Says whether all ids are good."""
    tables = Tables(routes, values, out, pool, alpha)
    _, outer, length, slots, width, *_ = routes
    copies = COPIES if pool <= MEAN and slots * width <= MAX_COPIED_CELLS else 1
    pieces = min(
        length * width // max(GRAIN, TERMS_PER_CELL * slots * width),
        MAX_PIECES // outer,
        SCRATCH_BYTES // (outer * copies * slots * tables.slot_bytes),
    )
    if pieces > 1:  # A power of two shares out evenly.
        return by_pieces(ctx, tables, 1 << pieces.bit_length() - 1, copies)
    return by_slots(ctx, tables)


def by_pieces(ctx: opframe.CPUContext, tables: Tables, pieces: int, copies: int) -> bool:
    _, outer, length, slots, *_ = tables.routes
    filled: list[Any] = [None] * pieces

    def fill_pieces(start: int, stop: int) -> bool:
        good = True
        for piece in range(start, stop):
            rows = range(length * piece // pieces, length * (piece + 1) // pieces)
            table = tables.blank((outer, copies), slots)
            good &= tables.fill(*table, 0, rows, 0)
            filled[piece] = joined(*table, tables.pool) if copies > 1 else table
        return good

    good = all(ctx.parallel_for(fill_pieces, pieces))
    sums, counts = (np.concatenate(part, 1) for part in zip(*filled, strict=True))
    tables.write(*joined(sums, counts, tables.pool), 0, 0)
    return good


def joined(sums: np.ndarray, counts: np.ndarray, pool: int) -> tuple[Any, Any]:
    """Tables of shape (slabs, many) as one for each slab."""
    if pool <= MEAN:
        with np.errstate(all="ignore"):
            total = sums.sum(1, keepdims=True, initial=sums.dtype.type(-0.0))
    else:  # The first of equals, and any NaN.
        winner = (sums.argmax if pool == MAX else sums.argmin)(1, keepdims=True)
        total = np.take_along_axis(sums, winner, 1)
    return total, counts.sum(1, keepdims=True)


def by_slots(ctx: opframe.CPUContext, tables: Tables) -> bool:
    _, outer, length, slots, width, *_ = tables.routes
    workers = 1 if outer * length * width < 2 * GRAIN else ctx.threads
    ranges = min(workers // outer or 1, MAX_RANGES, slots)
    span = min(-(-slots // ranges), tables.budget // (ranges * tables.slot_bytes) or 1)
    ranges = -(-slots // span)
    batch = max(min(BATCH_CELLS // (span * width), outer // workers), 1)
    workers = min(workers, tables.budget // (batch * span * tables.slot_bytes) or 1)

    def do_tasks(start: int, stop: int) -> bool:
        good = True
        for task in range(start, stop):
            slab, low = task // ranges * batch, task % ranges * span
            table = tables.blank((min(batch, outer - slab), 1), min(span, slots - low))
            good &= tables.fill(*table, slab, range(length), low)
            tables.write(*table, slab, low)
        return good

    tasks = -(-outer // batch) * ranges
    return all(ctx.parallel_for(do_tasks, tasks, grain=-(-tasks // workers)))


@loop
def fill_tables(
    sums: np.ndarray,
    counts: np.ndarray,
    slabs: int,
    copies: int,
    cells: int,
    ids: np.ndarray,
    wrap: int,
    slots: int,
    low: int,
    values: np.ndarray,
    length: int,
    width: int,
    start: int,
    stop: int,
    pool: int,
    alpha: Any,
) -> bool:
    wide, places, largest = sums.dtype.type, cells // width, 0
    for slab in range(slabs):
        if width == 1 and pool == SUM:
            for row in range(start, stop):
                slot = slot_of(ids, row, wrap, slots)
                largest = max(largest, slot)
                place = np.int64(min(np.uint64(slot - low), np.uint64(places - 1)))
                place += (slab * copies + (row & copies - 1)) * places
                term = wide(load(values, slab * length + row)) * alpha
                store(sums, place, load(sums, place) + term)
            continue
        for row in range(start, stop):
            slot = slot_of(ids, row, wrap, slots)
            largest = max(largest, slot)
            place = np.int64(min(np.uint64(slot - low), np.uint64(places - 1)))
            place += (slab * copies + (row & copies - 1)) * places
            source, target = (slab * length + row) * width, place * width
            if pool != SUM:
                store(counts, place, load(counts, place) + 1)
            for k in range(width):
                so_far, term = load(sums, target + k), wide(load(values, source + k))
                so_far = so_far + term * alpha if pool <= MEAN else extreme(pool, so_far, term)
                store(sums, target + k, so_far)
    return largest < slots


@loop
def write_tables(
    sums: np.ndarray,
    counts: np.ndarray,
    slabs: int,
    cells: int,
    slots: int,
    width: int,
    out: np.ndarray,
    pool: int,
    alpha: Any,
) -> None:
    places = cells // width
    for slab in range(slabs):
        source, target = slab * cells, slab * slots * width
        if pool == SUM:
            for k in range(cells - width):
                total = load(sums, source + k)
                if total != 0 or (isinstance(total, float) and not np.signbit(total)):
                    finish(out, target + k, total, 1, SUM, alpha)
            continue
        for place in range(places - 1):
            count = load(counts, slab * places + place)
            for k in range(place * width, (place + (count > 0)) * width):
                finish(out, target + k, load(sums, source + k), count, pool, alpha)

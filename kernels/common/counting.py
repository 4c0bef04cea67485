"""Counting integers on the CPU: each thread fills a table of its own, and the tables are summed."""

import numpy as np

import opframe

from . import half, simd
from .loops import loop

# Elements that are worth waking a thread for.
GRAIN = 1 << 16
# An increment waits for the last one to the same counter, so neighbours in `x` use different
# copies of the table, as long as the copies fit the L1 cache together.
COPIES = 4
MAX_COPIED_BINS = 1 << 10
# Beyond this many bins, full-width counters overflow the L2 cache, and bytes take their place.
MAX_WIDE_BINS = 1 << 15
# With fewer elements than this, or far fewer than bins, private tables cost more than they save.
MIN_PRIVATE_ELEMENTS = 1 << 14
MAX_BINS_PER_ELEMENT = 4


def count(ctx: opframe.CPUContext, x: np.ndarray, out: np.ndarray) -> int:
    """Set `out[v]` to how often `v` is in `x`. Give how many values lay outside `out`."""
    bins, n = len(out), len(x)
    if not bins:
        return n
    if bins > MAX_WIDE_BINS:
        return count_many_bins(ctx, x, out)
    if n < max(MIN_PRIVATE_ELEMENTS, bins):
        return count_in_place(x, out, True)
    pieces = max(1, min(ctx.threads, n // max(GRAIN, 4 * bins)))
    tables = np.zeros((pieces, *copies_and_stride(bins)), np.int64)
    ctx.parallel_for(count_pieces, pieces, x, tables, bins)
    return sum_tables(tables, out)


def copies_and_stride(bins: int) -> tuple[int, int]:
    """How to lay out a table of 8-byte counters with a spare last bin.

    Tables lie over a cache line apart, so that no two threads write to one line.
    """
    return COPIES if bins <= MAX_COPIED_BINS else 1, bins + 16 | 1


@loop
def count_pieces(start: int, stop: int, x: np.ndarray, tables: np.ndarray, bins: int) -> None:
    """Values outside the bins go to the spare one."""
    pieces, copies, _ = tables.shape
    spare = np.uint64(bins)
    for piece in range(start, stop):
        begin, end = len(x) * piece // pieces, len(x) * (piece + 1) // pieces
        tail = end - (end - begin) % COPIES
        for i in range(begin, tail, COPIES):
            for k in range(COPIES):
                table = tables[piece, k if copies > 1 else 0]
                table[min(np.uint64(half.load(x, i + k)), spare)] += 1
        for i in range(tail, end):
            tables[piece, 0, min(np.uint64(x[i]), spare)] += 1


@loop
def sum_tables(tables: np.ndarray, out: np.ndarray) -> int:
    """Give the count of the spare bin."""
    pieces, copies, _ = tables.shape
    totals = tables[0, 0]
    for row in range(1, pieces * copies):
        table = tables[row // copies, row % copies]
        for slot in range(len(out) + 1):
            totals[slot] += table[slot]
    for slot in range(len(out)):
        out[slot] = totals[slot]
    return totals[len(out)]


@loop
def count_in_place(x: np.ndarray, out: np.ndarray, clear: bool) -> int:
    if clear:
        for i in range(len(out)):
            out[i] = 0
    outside = 0
    for i in range(len(x)):
        value = np.uint64(x[i])
        if value < np.uint64(len(out)):
            out[value] += 1
        else:
            outside += 1
    return outside


def count_many_bins(ctx: opframe.CPUContext, x: np.ndarray, out: np.ndarray) -> int:
    """One-byte counters keep eight times as many bins in the cache. Their overflows are listed."""
    bins = len(out)
    if bins > MAX_BINS_PER_ELEMENT * len(x):
        ctx.parallel_for(lambda start, stop: out[start:stop].fill(0), bins, grain=4 * GRAIN)
        return count_in_place(x, out, False)
    grain = max(GRAIN, bins // MAX_BINS_PER_ELEMENT)
    parts = ctx.parallel_for(count_in_bytes, len(x), x, bins, grain=grain)
    ctx.parallel_for(sum_bytes, bins, [table for table, _ in parts], out, grain=2 * GRAIN)
    return sum(int(table[bins]) + add_overflows(overflows, out) for table, overflows in parts)


def count_in_bytes(start: int, stop: int, x: np.ndarray, bins: int) -> tuple[np.ndarray, ...]:
    table, overflows = np.zeros(bins + 1, np.uint8), np.empty((stop - start) // 256, np.uint64)
    return table, overflows[: count_range_in_bytes(x[start:stop], table, overflows)]


@loop
def count_range_in_bytes(x: np.ndarray, table: np.ndarray, overflows: np.ndarray) -> int:
    spare, listed = np.uint64(len(table) - 1), 0
    for i in range(len(x)):
        value = np.uint64(x[i])
        slot = simd.where(value < spare, value, spare)
        table[slot] += 1
        if not table[slot]:
            overflows[listed] = slot
            listed += 1
    return listed


def sum_bytes(start: int, stop: int, tables: list[np.ndarray], out: np.ndarray) -> None:
    # Block by block, so that `out` goes to memory once however many tables there are.
    for block in range(start, stop, 4 * GRAIN):
        part = slice(block, min(block + 4 * GRAIN, stop))
        for i, table in enumerate(tables):
            add_bytes(table[part], out[part], i > 0)


@loop
def add_bytes(table: np.ndarray, out: np.ndarray, keep: bool) -> None:
    for i in range(len(out)):
        out[i] = out[i] + table[i] if keep else table[i]


@loop
def add_overflows(overflows: np.ndarray, out: np.ndarray) -> int:
    """Give the count that belongs to the spare bin."""
    outside = 0
    for slot in overflows:
        if slot < np.uint64(len(out)):
            out[slot] += 256
        else:
            outside += 256
    return outside

"""Counting integers on the CPU, with no two threads ever writing to one counter.

Each thread fills a table of its own, and the tables are summed. Where that many tables would take
too much memory or time, each bin of the output has one owner instead: see `owners`.
With many bins and a sorted `x`, a thread owns the bins of its piece of `x` already.
"""

import functools
import math

import numpy as np

import opframe
from opframe import half

from . import simd
from .count_bytes import count_bytes
from .ids import WIDE_IDS, as_ids
from .loops import loop, subroutine, trailing_zeros
from .owners import MAX_READERS, visit_by_owner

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
# What the tables of all threads may take together.
SCRATCH_BYTES = 1 << 25
# Byte counters take this many elements at a time, which bounds their lists of overflows.
MAX_BYTE_COUNTED = 1 << 27
# With more elements to a bin, tables count a sorted `x` as fast as we could find that it is sorted.
MAX_SORTED_RUN = 32
# Elements that an owner of bins looks through at a time, in words of one bit for each.
BLOCK = 4096
WORD = 64
# How many elements ahead a counter is fetched, when the table is larger than the caches.
AHEAD = 32


def add_counts(ctx: opframe.CPUContext, x: np.ndarray, out: np.ndarray) -> int:
    """Add to `out[v]` how often `v` is in `x`. Give how many values lay outside `out`."""
    if x.dtype not in WIDE_IDS:
        x, out = as_ids(x, out)
        if x.itemsize == 1:
            counts = count_bytes(ctx, x)[: len(out)]
            out += counts
            return len(x) - int(counts.sum())
    bins, n = len(out), len(x)
    if n < MIN_PRIVATE_ELEMENTS:
        return count_directly(x, out)
    many = bins > max(MAX_WIDE_BINS, n // MAX_SORTED_RUN)
    if many and all(ctx.parallel_for(ascends, n - 1, x, grain=4 * GRAIN)):
        return sum(ctx.parallel_for(count_own_runs, n, x, out, grain=GRAIN))
    if bins <= MAX_WIDE_BINS:
        most = SCRATCH_BYTES // (8 * math.prod(copies_and_stride(bins)))
        grain = max(GRAIN, 4 * bins, -(-n // most))
        copies = ctx.parallel_for(count_in_copies, n, x, bins, grain=grain)
        return sum(add_tables(tables, out) for tables in copies)
    threads = max(1, min(ctx.threads, n // GRAIN))
    tables = min(threads, min(MAX_BINS_PER_ELEMENT * n, SCRATCH_BYTES) // bins)
    if tables < min(threads, MAX_READERS):  # Owners would keep more threads busy, as cheaply.
        return n - visit_by_owner(ctx, count_window, x, None, 0, out)
    slabs = (x[first : first + MAX_BYTE_COUNTED] for first in range(0, n, MAX_BYTE_COUNTED))
    return sum(add_byte_counts(ctx, slab, out, tables) for slab in slabs)


def add_byte_counts(ctx: opframe.CPUContext, x: np.ndarray, out: np.ndarray, tables: int) -> int:
    bins = len(out)
    parts = ctx.parallel_for(count_in_bytes, len(x), x, bins, grain=max(GRAIN, len(x) // tables))
    ctx.parallel_for(add_tables_of_bytes, bins, [t for t, _ in parts], out, grain=2 * GRAIN)
    return sum(int(table[bins]) + add_overflows(overflows, out) for table, overflows in parts)


def count_rows(x: np.ndarray, out: np.ndarray) -> bool:
    """Write the counts of each of many short rows, on one thread. True if a value lay outside."""
    x, named = as_ids(x, out[0])
    return count_each_row(x, out, len(named)) > 0


def count_columns(ctx: opframe.CPUContext, x: np.ndarray, out: np.ndarray) -> bool:
    """Write the counts of each of a few long columns, in few bins. True if a value lay outside."""
    x, named = as_ids(x, out[:, 0])
    shape = out.shape[1], len(named) + 1

    def count(start: int, stop: int) -> np.ndarray:
        tables = np.zeros(shape, np.int64)
        count_each_column(x[start:stop], tables)
        return tables

    most = SCRATCH_BYTES // (8 * math.prod(shape))
    grain = max(2 * GRAIN // x.shape[1], -(-len(x) // most))
    counts = functools.reduce(np.add, ctx.parallel_for(count, len(x), grain=grain))
    out[: len(named)], out[len(named) :] = counts.T[:-1], 0
    return bool(counts[:, -1].any())


@loop
def count_each_column(x: np.ndarray, tables: np.ndarray) -> None:
    """Values outside the bins go to a table's last entry."""
    spare = np.uint64(tables.shape[1] - 1)
    for i in range(len(x)):
        for column in range(x.shape[1]):
            tables[column, min(np.uint64(x[i, column]), spare)] += 1


@loop
def count_each_row(x: np.ndarray, out: np.ndarray, bins: int) -> int:
    outside = 0
    for row in range(len(x)):
        for slot in range(out.shape[1]):
            half.store(out[row], slot, 0)
        for i in range(x.shape[1]):
            value = np.uint64(x[row, i])
            if value < np.uint64(bins):
                out[row, value] += 1
            else:
                outside += 1
    return outside


@loop
def count_directly(x: np.ndarray, out: np.ndarray) -> int:
    outside = 0
    for i in range(len(x)):
        value = np.uint64(x[i])
        if value < np.uint64(len(out)):
            out[value] += 1
        else:
            outside += 1
    return outside


@loop
def ascends(start: int, stop: int, x: np.ndarray) -> bool:
    for block in range(start, stop, BLOCK):
        descends = False
        for i in range(block, min(block + BLOCK, stop)):
            descends |= half.load(x, i + 1) < half.load(x, i)
        if descends:
            return False
    return True


def count_own_runs(start: int, stop: int, x: np.ndarray, out: np.ndarray) -> int:
    """Count the runs of a sorted `x` that end in [start, stop)."""
    first, end = (x.searchsorted(x[i]) if i < len(x) else i for i in (start, stop))
    return count_sorted(x[first:end], out)


@loop
def count_sorted(x: np.ndarray, out: np.ndarray) -> int:
    """A word has a bit for each element that ends a run, and each run is one step."""
    tail, last, outside = max(len(x) - 1, 0) // WORD * WORD, -1, 0
    for word in range(0, tail, WORD):
        ends = 0
        for i in range(0, WORD, simd.lanes(x)):
            ends |= simd.bitmask(simd.load(x, word + i) != simd.load(x, word + i + 1)) << i
        while ends:
            end = word + trailing_zeros(ends)
            outside += add_run(half.load(x, end), end - last, out)
            ends, last = ends & ends - 1, end
    for end in range(tail, len(x)):
        outside += add_run(x[end], end - last, out)
        last = end
    return outside


@subroutine
def add_run(value: int, length: int, out: np.ndarray) -> int:
    """Give how many values lay outside `out`."""
    if np.uint64(value) >= np.uint64(len(out)):
        return length
    out[np.uint64(value)] += length
    return 0


def copies_and_stride(bins: int) -> tuple[int, int]:
    """How to lay out a table of 8-byte counters with a spare last bin.

    Tables lie over a cache line apart, so that no two threads write to one line.
    """
    return COPIES if bins <= MAX_COPIED_BINS else 1, bins + 16 | 1


def count_in_copies(start: int, stop: int, x: np.ndarray, bins: int) -> np.ndarray:
    tables = np.zeros(copies_and_stride(bins), np.int64)
    count_range(x[start:stop], tables, bins)
    return tables


@loop
def count_range(x: np.ndarray, tables: np.ndarray, bins: int) -> None:
    """Count in one thread's copies of the table. Values outside the bins go to the spare one."""
    step = 2 * COPIES
    spare, tail = np.uint64(bins), len(x) - len(x) % step
    for i in range(0, tail, step):
        for k in range(step):
            table = tables[k % COPIES if len(tables) > 1 else 0]
            table[min(np.uint64(half.load(x, i + k)), spare)] += 1
    for i in range(tail, len(x)):
        tables[0, min(np.uint64(x[i]), spare)] += 1


@loop
def add_tables(tables: np.ndarray, out: np.ndarray) -> int:
    """Give the count of the spare bin."""
    outside = 0
    for row in range(len(tables)):
        for slot in range(len(out)):
            out[slot] += tables[row, slot]
        outside += tables[row, len(out)]
    return outside


def count_in_bytes(start: int, stop: int, x: np.ndarray, bins: int) -> tuple[np.ndarray, ...]:
    """One-byte counters, eight times as many of which fit the cache, and a list of overflows."""
    table, overflows = np.zeros(bins + 1, np.uint8), np.empty((stop - start) // 256, np.uint64)
    return table, overflows[: fill_bytes(x[start:stop], table, overflows)]


@loop
def fill_bytes(x: np.ndarray, table: np.ndarray, overflows: np.ndarray) -> int:
    """Give the number of overflows. A vector of equal values is counted in one step."""
    lanes, listed = simd.lanes(x), 0
    tail = max(len(x) - AHEAD, 0) // lanes * lanes
    for first in range(0, tail, lanes):
        if simd.bitmask(simd.load(x, first) != half.load(x, first)):
            for i in range(first, first + lanes):
                simd.prefetch(table, half.load(x, i + AHEAD))
                listed = add_to_byte(table, half.load(x, i), 1, overflows, listed)
        else:
            listed = add_to_byte(table, half.load(x, first), lanes, overflows, listed)
    for i in range(tail, len(x)):
        listed = add_to_byte(table, x[i], 1, overflows, listed)
    return listed


@subroutine
def add_to_byte(
    table: np.ndarray, value: int, times: int, overflows: np.ndarray, listed: int
) -> int:
    spare = np.uint64(len(table) - 1)
    slot = simd.where(np.uint64(value) < spare, np.uint64(value), spare)
    table[slot] += times
    if table[slot] < times:
        overflows[listed] = slot
        listed += 1
    return listed


def add_tables_of_bytes(start: int, stop: int, tables: list[np.ndarray], out: np.ndarray) -> None:
    # Block by block, so that `out` goes to memory once however many tables there are.
    for block in range(start, stop, 4 * GRAIN):
        part = slice(block, min(block + 4 * GRAIN, stop))
        for table in tables:
            add_bytes(table[part], out[part])


@loop
def add_bytes(table: np.ndarray, out: np.ndarray) -> None:
    """Empty stretches of `out` are left alone: the system may not even have mapped them yet."""
    lanes = simd.lanes(table)
    tail = len(out) - len(out) % lanes
    for line in range(0, tail, lanes):
        if simd.bitmask(simd.load(table, line) != 0):
            for i in range(line, line + lanes):
                half.store(out, i, half.load(out, i) + half.load(table, i))
    for i in range(tail, len(out)):
        out[i] += table[i]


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


def count_window(x: np.ndarray, weights: None, low: int, window: np.ndarray) -> int:
    """Count in the bins from `low` on, and give how many values were in them."""
    return count_picked(x, low, window, np.empty(BLOCK, np.intp))


@loop
def count_picked(x: np.ndarray, low: int, window: np.ndarray, picked: np.ndarray) -> int:
    counted = 0
    for block in range(0, len(x), BLOCK):
        found = pick(x, block, low, low + len(window), picked)
        for j in range(found):
            window[slot_of_picked(x, picked, j, found, window, low)] += 1
        counted += found
    return counted


@subroutine
def pick(x: np.ndarray, block: int, low: int, high: int, picked: np.ndarray) -> int:
    """List the positions of a block's values in [low, high), and give how many there are."""
    found = 0
    for word in range(block, min(block + BLOCK, len(x)), WORD):
        ours = 0
        if word + WORD > len(x) or high >> 8 * simd.itemsize(x) - 1:
            for i in range(min(WORD, len(x) - word)):
                ours |= int(low <= x[word + i] < high) << i
        else:
            for i in range(0, WORD, simd.lanes(x)):
                offsets = simd.unsigned(simd.load(x, word + i) - low)
                ours |= simd.bitmask(offsets < high - low) << i
        while ours:
            half.store(picked, found, word + trailing_zeros(ours))
            ours &= ours - 1
            found += 1
    return found


@subroutine
def slot_of_picked(
    x: np.ndarray, picked: np.ndarray, j: int, found: int, window: np.ndarray, low: int
) -> np.uint64:
    """Where in `window` the `j`th picked value belongs. A later one's place is fetched."""
    simd.prefetch(window, half.load(x, half.load(picked, min(j + AHEAD, found - 1))) - low)
    return np.uint64(half.load(x, half.load(picked, j)) - low)

"""The loops that fill the tables of cpu_tables.py, one for each kind of row.

Each takes a range of pieces, which are numbered through the slabs from `first_slab`, and says
whether all their ids were good.
"""

from typing import Any

import numpy as np

from opframe.half import load, store

from ... import simd
from ...loops import inlined, keep_small, loop, subroutine
from ..cpu import ROWS_AHEAD
from ..cpu_routes import slot_of, wrapped
from ..pools import MAX, MEAN

# An addition waits for the last one to its sum. So single values take turns at this many copies of
# a small table, or else this many parts of the piece, far apart, take turns.
TURNS = 4
# The parts are this much short of equal shares, which would often meet in the cache's sets.
SKEW = 40
# Slabs of single values that share a table. More would crowd a set of the first-level cache.
BUNDLE = 4
# The sums of one vector, and how early the values are asked for.
LANES, BYTES_AHEAD = simd.VECTOR_BYTES // 8, 4096
# How many ids early the sums of single values are asked for, unless their table is so small that it
# is at hand. It is no more than `SKEW`, so the ids are there.
IDS_AHEAD, MAX_NEAR_SLOTS = 16, 1 << 17

# length, slots, width, pieces, copies and pool
Sizes = tuple[int, int, int, int, int, int]


@subroutine
def begin_piece(number: int, sums: np.ndarray, sizes: Sizes, empty: Any) -> tuple[int, ...]:
    """Clear a piece's tables. Gives their first row, its slab, and its first row and its end."""
    length, slots, width, pieces, copies, _ = sizes
    table, piece = number * copies * slots, number % pieces
    for cell in range(table * width, (table + copies * slots) * width):
        store(sums, cell, empty)
    return table, number // pieces, length * piece // pieces, length * (piece + 1) // pieces


@inlined
def add_term(sums: np.ndarray, cell: int, values: np.ndarray, at: int, alpha: Any) -> None:
    store(sums, cell, load(sums, cell) + type(alpha)(load(values, at)) * alpha)


@loop
def add_values(
    start: int,
    stop: int,
    first_slab: int,
    sums: np.ndarray,
    counts: None,
    sizes: Sizes,
    ids: np.ndarray,
    wrap: int | None,
    values: np.ndarray,
    alpha: Any,
    empty: Any,
) -> bool:
    """Sums of single values. With no `wrap`, it stops at a negative id."""
    length, slots, _, _, copies, _ = sizes
    good = True
    for number in range(start, stop):
        table, slab, begin, end = begin_piece(number, sums, sizes, empty)
        own, terms = sums[table:], values[(first_slab + slab) * length :]
        rounds = (end - begin) // TURNS
        if copies > 1:
            for row in range(begin, begin + TURNS * rounds, TURNS):
                for turn in range(TURNS):
                    good &= add_value(own, turn * slots, slots, ids, wrap, terms, row + turn, alpha)
                if wrap is None and not good:
                    return False
        else:
            rounds = max(rounds - SKEW, 0)
            for row in range(begin, begin + rounds):
                for turn in range(TURNS):
                    if slots > MAX_NEAR_SLOTS:
                        simd.prefetch(own, np.int64(load(ids, row + turn * rounds + IDS_AHEAD)))
                    good &= add_value(own, 0, slots, ids, wrap, terms, row + turn * rounds, alpha)
                if wrap is None and not good:
                    return False
        for row in range(begin + TURNS * rounds, end):
            good &= add_value(own, 0, slots, ids, wrap, terms, row, alpha)
    return good


@subroutine
def add_value(
    sums: np.ndarray,
    table: int,
    slots: int,
    ids: np.ndarray,
    wrap: Any,
    values: np.ndarray,
    row: int,
    alpha: Any,
) -> bool:
    slot = np.int64(load(ids, row)) if wrap is None else wrapped(ids, row, wrap)
    if np.uint64(slot) >= np.uint64(slots):
        return False
    add_term(sums, table + slot, values, row, alpha)
    return True


@loop
def add_bundles(
    start: int,
    stop: int,
    first_slab: int,
    sums: np.ndarray,
    counts: None,
    sizes: Sizes,
    ids: np.ndarray,
    wrap: int,
    values: np.ndarray,
    alpha: Any,
    empty: Any,
) -> bool:
    """Sums of single values, with `BUNDLE` slabs as the columns of one table.

    They share the reading of each id, and the cache line that it names. The last slab fills the
    spare columns of the last bundle.
    """
    length, slots, _, _, _, _ = sizes
    good, last = True, len(values) - length
    for number in range(start, stop):
        table, bundle, begin, end = begin_piece(number, sums, sizes, empty)
        own, first = sums[table * BUNDLE :], (first_slab + bundle) * BUNDLE * length
        for row in range(begin, end):
            slot = slot_of(ids, row, wrap, slots)
            if slot == slots:
                good = False
                continue
            simd.prefetch(own, np.int64(load(ids, min(row + IDS_AHEAD, end - 1))) * BUNDLE)
            for k in range(BUNDLE):
                add_term(own, slot * BUNDLE + k, values, min(first + k * length, last) + row, alpha)
    return good


@loop
def reduce_rows(
    start: int,
    stop: int,
    first_slab: int,
    sums: np.ndarray,
    counts: np.ndarray | None,
    sizes: Sizes,
    ids: np.ndarray,
    wrap: int,
    values: np.ndarray,
    alpha: Any,
    empty: Any,
) -> bool:
    """Any pool and width. Means and extremes also count each slot's rows."""
    keep_small()
    length, slots, width, _, _, pool = sizes
    wide, good, in_vectors = sums.dtype.type, True, width - width % LANES
    scale = alpha if counts is None else wide(1)  # Only sums have one, and a constant is free.
    for number in range(start, stop):
        table, slab, begin, end = begin_piece(number, sums, sizes, empty)
        own, terms = sums[table * width :], values[(first_slab + slab) * length * width :]
        for row in range(begin, end):
            slot = slot_of(ids, row, wrap, slots)
            if slot == slots:
                good = False
                continue
            if counts is not None:
                store(counts, table + slot, load(counts, table + slot) + 1)
            source, target = row * width, slot * width
            later = wrapped(ids, min(row + ROWS_AHEAD, end - 1), wrap) * width
            for k in range(0, in_vectors, LANES):
                simd.prefetch(own, later + k)
                simd.prefetch(terms, source + k + BYTES_AHEAD // simd.itemsize(terms))
                vector = simd.load_widened(own, terms, source + k) * scale
                held = simd.load(own, target + k)
                simd.overwrite(own, target + k, joined(counts, pool, held, vector))
            simd.prefetch(own, later + width - 1)
            for k in range(in_vectors, width):
                term = wide(load(terms, source + k)) * scale
                store(own, target + k, joined(counts, pool, load(own, target + k), term))
    return good


@inlined
def joined(counts: Any, pool: int, so_far: Any, later: Any) -> Any:
    """For numbers or vectors. A sum has no counts, and so is compiled alone.

    The extremes are those of `extreme`, whose form is the quicker on numbers but takes no vectors.
    """
    if counts is None or pool == MEAN:
        return so_far + later
    if pool == MAX:
        return simd.where((later > so_far) | (later != later), later, so_far)
    return simd.where((later < so_far) | (later != later), later, so_far)

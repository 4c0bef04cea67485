"""Reduce rows by id with no sort, in a table that has a wide sum for each element of the result.

Threads take different slabs. If those are few and long, their rows are cut into pieces with a table
each, which are joined in order. The cut depends on the shapes alone, and so do the bits.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

import opframe
from opframe import Tensor
from opframe.half import load, store

from ... import simd
from ...loops import loop, subroutine
from ..cpu import GRAIN, ROWS_AHEAD, aligned_empty, extreme, finish
from ..cpu_routes import flat_ids, flat_values, slot_of, wrapped
from ..pools import MAX, MEAN, SUM
from ..routes import Routes

# Past the second, a piece has this many terms for each sum in its table, to pay for joining it.
TERMS_PER_CELL = 32
MAX_PIECES = 64
# The tables take up to this much, or else this many times the input.
SCRATCH_BYTES, SCRATCH_PER_INPUT = 1 << 25, 3
# An addition waits for the last one to its sum. So single values take turns at this many copies of
# a table that is small enough, or else this many parts of the piece, far apart, take turns.
TURNS, MAX_COPIED_SLOTS = 4, 1 << 10
# The parts are this much short of equal shares, which would often meet in the cache's sets.
SKEW = 40
# Small tables are filled this many sums at a time, to stay in the cache until they are read.
BATCH_CELLS = 1 << 14
# The sums of one vector, and how early the values are asked for.
LANES, BYTES_AHEAD = simd.VECTOR_BYTES // 8, 4096

# length, slots, width, pieces, copies and pool
Sizes = tuple[int, int, int, int, int, int]


class Layout(NamedTuple):
    """A slab's `pieces` have `copies` tables each. Scratch allows `most_slabs` at a time."""

    pieces: int
    copies: int
    most_slabs: int


@functools.lru_cache(maxsize=256)
def lay_out(outer: int, length: int, slots: int, width: int, pool: int, input_bytes: int) -> Layout:
    terms, cells = length * width, slots * width
    copied = pool == SUM and width == 1 and slots <= min(MAX_COPIED_SLOTS, length // TERMS_PER_CELL)
    copies = TURNS if copied else 1
    table_bytes = 8 * copies * (cells + slots * (pool != SUM))
    room = max(SCRATCH_BYTES, SCRATCH_PER_INPUT * input_bytes) // table_bytes
    paid_for = max(terms // (TERMS_PER_CELL * copies * cells), 2 if terms >= cells else 1)
    pieces = min(paid_for, terms // GRAIN, MAX_PIECES // outer, room // outer) or 1
    return Layout(1 << pieces.bit_length() - 1, copies, room)  # A power of two shares out evenly.


@functools.lru_cache
def identity(wide: np.dtype, pool: int) -> Any:
    if pool <= MEAN:
        return wide.type(-0.0)  # Adding it changes nothing, not even -0.
    ends = (-np.inf, np.inf) if wide.kind == "f" else (np.iinfo(wide).min, np.iinfo(wide).max)
    return wide.type(ends[pool != MAX])


def reduce_in_tables(
    ctx: opframe.CPUContext,
    routes: Routes,
    layout: Layout,
    values: Tensor,
    out: Tensor,
    pool: int,
    alpha: Any,
) -> bool:
    """Update the slots of `out` that have rows, adding to a sum. Says whether all ids are good."""
    (ids, outer, length, slots, width, *_), (pieces, copies, most_slabs) = routes, layout
    flat, terms = flat_ids(ids), (flat_values(values, pool), alpha, identity(alpha.dtype, pool))
    sizes, target = (length, slots, width, pieces, copies, pool), flat_values(out, pool)

    def fill(*work: Any) -> bool:
        if width > 1 or pool != SUM:
            return reduce_rows(*work, flat, routes.wrap, *terms)
        # Few ids count from the end, and looking for those costs a quarter more.
        return any(add_values(*work, flat, wrap, *terms) for wrap in (None, routes.wrap))

    def tables(slabs: int) -> tuple[np.ndarray, np.ndarray | None]:
        rows = slabs * pieces * copies * slots
        sums = (np.empty if width < LANES else aligned_empty)(rows * width, alpha.dtype)
        return sums, None if pool == SUM else np.zeros(rows, np.int64)

    if pieces > 1:
        arguments = 0, *tables(outer), sizes
        good = all(ctx.parallel_for(fill, outer * pieces, *arguments))
        grain = -(-GRAIN // (width * pieces * copies))
        ctx.parallel_for(write_tables, outer * slots, *arguments, target, grain=grain)
        return good

    def do_slabs(start: int, stop: int) -> bool:
        batch = min(BATCH_CELLS // (slots * width) or 1, stop - start)
        scratch = tables(batch)
        for first in range(start, stop, batch):
            slabs = min(batch, stop - first)
            good = fill(0, slabs, first, *scratch, sizes)
            write_tables(0, slabs * slots, first, *scratch, sizes, target)
        return good

    grain = max(-(-GRAIN // ((length + slots) * width)), -(-outer // most_slabs))
    return all(ctx.parallel_for(do_slabs, outer, grain=grain))


@subroutine
def begin_piece(number: int, sums: np.ndarray, sizes: Sizes, empty: Any) -> tuple[int, ...]:
    """Clear a piece's tables. Gives their first row, its slab, and its first row and its end."""
    length, slots, width, pieces, copies, _ = sizes
    table, piece = number * copies * slots, number % pieces
    for cell in range(table * width, (table + copies * slots) * width):
        store(sums, cell, empty)
    return table, number // pieces, length * piece // pieces, length * (piece + 1) // pieces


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
    """`reduce_rows` for sums of single values. With no `wrap`, it stops at a negative id."""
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
    store(sums, table + slot, load(sums, table + slot) + type(alpha)(load(values, row)) * alpha)
    return True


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
    """Fill the tables of these pieces, which are numbered through the slabs from `first_slab`."""
    length, slots, width, _, _, pool = sizes
    wide, good = sums.dtype.type, True
    for number in range(start, stop):
        table, slab, begin, end = begin_piece(number, sums, sizes, empty)
        for row in range(begin, end):
            slot = slot_of(ids, row, wrap, slots)
            if slot == slots:
                good = False
                continue
            source, target = ((first_slab + slab) * length + row) * width, (table + slot) * width
            later = (table + slot_of(ids, min(row + ROWS_AHEAD, end - 1), wrap, slots)) * width
            done = 0
            if counts is None:
                while done + LANES <= width:
                    simd.prefetch(sums, later + done)
                    simd.prefetch(values, source + done + BYTES_AHEAD // simd.itemsize(values))
                    terms = simd.load_widened(sums, values, source + done) * alpha
                    simd.store(sums, target + done, simd.load(sums, target + done) + terms)
                    done += LANES
            else:
                store(counts, table + slot, load(counts, table + slot) + 1)
            simd.prefetch(sums, later + done)
            for k in range(done, width if counts is not None else min(width, done + LANES - 1)):
                term = wide(load(values, source + k)) * alpha
                store(sums, target + k, joined(counts, pool, load(sums, target + k), term))
    return good


@subroutine
def joined(counts: Any, pool: int, so_far: Any, later: Any) -> Any:
    """A sum has no counts, and so is compiled alone."""
    if counts is None:
        return so_far + later
    return so_far + later if pool == MEAN else extreme(pool, so_far, later)


@subroutine
def is_sum(total: Any) -> bool:
    """Whether adding it can change anything."""
    return (
        total != 0 if not isinstance(total, float) else np.float64(total).view(np.int64) != -(2**63)
    )


@loop
def write_tables(
    start: int,
    stop: int,
    first_slab: int,
    sums: np.ndarray,
    counts: np.ndarray | None,
    sizes: Sizes,
    out: np.ndarray,
) -> None:
    """Join the tables for these slots, numbered through the slabs, and clear their counts."""
    _, slots, width, pieces, copies, pool = sizes
    for slab in range(start // slots, (stop - 1) // slots + 1):
        low, high = max(start - slab * slots, 0), min(stop - slab * slots, slots)
        first, end = slab * pieces * copies * slots, (slab + 1) * pieces * copies * slots
        source, target = first * width, (first_slab + slab) * slots * width
        for table in range(first + slots, end, slots):
            for k in range(low * width, high * width):
                later = load(sums, table * width + k)
                store(sums, source + k, joined(counts, pool, load(sums, source + k), later))
        if counts is None and width < LANES:
            for k in range(low * width, high * width):
                total = load(sums, source + k)
                if is_sum(total):
                    store(out, target + k, total + type(total)(load(out, target + k)))
        elif counts is None:
            for row in range(low * width, high * width, width):
                named = False
                for k in range(row, row + width):
                    named |= is_sum(load(sums, source + k))
                for k in range(row, row + width * named):
                    total = load(sums, source + k)
                    store(out, target + k, total + type(total)(load(out, target + k)))
        else:
            for slot in range(low, high):
                count = 0
                for table in range(first, end, slots):
                    count += load(counts, table + slot)
                    store(counts, table + slot, 0)
                for k in range(slot * width, (slot + (count > 0)) * width):
                    finish(out, target + k, load(sums, source + k), count, pool)

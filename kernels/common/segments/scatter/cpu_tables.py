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
from ...loops import inlined, loop, subroutine
from ..cpu import GRAIN, aligned_empty, finish
from ..cpu_routes import as_bytes, flat_ids, flat_values
from ..pools import MAX, MEAN, SUM
from ..routes import Routes
from .cpu_fill import BUNDLE, LANES, TURNS, Sizes, add_bundles, add_values, joined, reduce_rows

# Past the second, a piece has this many terms for each sum in its table, to pay for joining it.
TERMS_PER_CELL = 32
MAX_PIECES = 64
# The tables take up to this much, or else this many times the input.
SCRATCH_BYTES, SCRATCH_PER_INPUT = 1 << 25, 3
# A table of single values has `TURNS` copies up to this size.
MAX_COPIED_SLOTS = 1 << 10
# With fewer slabs, a bundle's spare columns cost more than it saves.
MIN_BUNDLED_SLABS = 3
# Small tables are filled this many sums at a time, to stay in the cache until they are read.
BATCH_CELLS = 1 << 14
# Sums that are joined, and then written while they are still in the first-level cache.
BLOCK_CELLS = 1 << 10


class Layout(NamedTuple):
    """Each of `slabs` has `pieces`, with `copies` tables each of `width` columns.

    If it is `bundled`, a slab here is a bundle of the input's. Scratch allows `most_slabs` at once.
    """

    slabs: int
    width: int
    bundled: bool
    pieces: int
    copies: int
    most_slabs: int


@functools.lru_cache(maxsize=256)
def lay_out(outer: int, length: int, slots: int, width: int, pool: int, input_bytes: int) -> Layout:
    scratch = max(SCRATCH_BYTES, SCRATCH_PER_INPUT * input_bytes)
    singles = pool == SUM and width == 1
    bundled = singles and outer >= MIN_BUNDLED_SLABS and 8 * BUNDLE * slots <= scratch
    if bundled:
        outer, width, singles = -(-outer // BUNDLE), BUNDLE, False
    terms, cells = length * width, slots * width
    copies = TURNS if singles and slots <= min(MAX_COPIED_SLOTS, length // TERMS_PER_CELL) else 1
    room = scratch // (8 * copies * (cells + slots * (pool != SUM)))
    paid_for = max(terms // (TERMS_PER_CELL * copies * cells), 2 if terms >= cells else 1)
    pieces = min(paid_for, terms // GRAIN, MAX_PIECES // outer, room // outer) or 1
    pieces = 1 << pieces.bit_length() - 1  # A power of two shares out evenly.
    return Layout(outer, width, bundled, pieces, copies, room)


@functools.lru_cache
def identity(wide: np.dtype, pool: int) -> Any:
    if pool == SUM:
        return wide.type(-0.0)  # Adding it to the base changes nothing, not even -0.
    if pool == MEAN:
        return wide.type(0)
    ends = (-np.inf, np.inf) if wide.kind == "f" else (np.iinfo(wide).min, np.iinfo(wide).max)
    return wide.type(ends[pool != MAX])


def reduce_in_tables(
    ctx: opframe.CPUContext,
    routes: Routes,
    layout: Layout,
    values: Tensor,
    base: Tensor,
    out: Tensor,
    pool: int,
    alpha: Any,
) -> bool:
    """Write `base`, with the slots that have rows updated. Says whether all ids are good."""
    ids, _, length, slots, *_ = routes
    outer, width, bundled, pieces, copies, most_slabs = layout
    flat, terms = flat_ids(ids), (flat_values(values, pool), alpha, identity(alpha.dtype, pool))
    sizes, raw = (length, slots, width, pieces, copies, pool), as_bytes(out)
    target = raw[:0] if base is out else as_bytes(base), raw, flat_values(out, pool)
    write = write_bundles if bundled else write_tables

    def fill(*work: Any) -> bool:
        if width > 1 or pool != SUM:
            return (add_bundles if bundled else reduce_rows)(*work, flat, routes.wrap, *terms)
        # Few ids count from the end, and looking for those costs a quarter more.
        return any(add_values(*work, flat, wrap, *terms) for wrap in (None, routes.wrap))

    def tables(slabs: int) -> tuple[np.ndarray, np.ndarray | None]:
        rows = slabs * pieces * copies * slots
        sums = (np.empty if width < BUNDLE else aligned_empty)(rows * width, alpha.dtype)
        return sums, None if pool == SUM else np.zeros(rows, np.int64)

    if pieces > 1:
        arguments = 0, *tables(outer), sizes
        good = all(ctx.parallel_for(fill, outer * pieces, *arguments))
        grain = -(-GRAIN // (width * pieces * copies))
        ctx.parallel_for(write, outer * slots, *arguments, *target, grain=grain)
        return good

    def do_slabs(start: int, stop: int) -> bool:
        batch = min(BATCH_CELLS // (slots * width) or 1, stop - start)
        scratch = tables(batch)
        for first in range(start, stop, batch):
            slabs = min(batch, stop - first)
            good = fill(0, slabs, first, *scratch, sizes)
            write(0, slabs * slots, first, *scratch, sizes, *target)
        return good

    grain = max(-(-GRAIN // ((length + slots) * width)), -(-outer // most_slabs))
    return all(ctx.parallel_for(do_slabs, outer, grain=grain))


@subroutine
def is_sum(total: Any) -> bool:
    """Whether adding it can change anything."""
    return (
        total != 0 if not isinstance(total, float) else np.float64(total).view(np.int64) != -(2**63)
    )


@subroutine
def join_block(
    start: int, stop: int, sums: np.ndarray, counts: np.ndarray | None, sizes: Sizes
) -> tuple[int, int, int]:
    """Join some slots from `start` in their slab's first table. Gives the slab and their range."""
    _, slots, width, pieces, copies, pool = sizes
    slab, low = divmod(start, slots)
    high = min(low + BLOCK_CELLS // width + 1, low + stop - start, slots)
    first = slab * pieces * copies * slots * width
    for table in range(1, pieces * copies):
        for k in range(first + low * width, first + high * width):
            later = load(sums, table * slots * width + k)
            store(sums, k, joined(counts, pool, load(sums, k), later))
    return slab, low, high


@inlined
def copy_base(base: np.ndarray, raw: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    """Elements go as bytes, so that a slot with no rows keeps its bits."""
    for k in range(start * simd.itemsize(out), min(stop * simd.itemsize(out), len(base))):
        store(raw, k, load(base, k))


@inlined
def add_to(out: np.ndarray, at: int, total: Any) -> None:
    store(out, at, total + type(total)(load(out, at)))


@loop
def write_tables(
    start: int,
    stop: int,
    first_slab: int,
    sums: np.ndarray,
    counts: np.ndarray | None,
    sizes: Sizes,
    base: np.ndarray,
    raw: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write these slots, numbered through the slabs, and clear their counts.

    `raw` is the bytes of `out`. `base` is the bytes to start from, or empty if `out` has them.
    """
    _, slots, width, pieces, copies, pool = sizes
    while start < stop:
        slab, low, high = join_block(start, stop, sums, counts, sizes)
        first, end = slab * pieces * copies * slots, (slab + 1) * pieces * copies * slots
        source, target = first * width, (first_slab + slab) * slots * width
        copy_base(base, raw, out, target + low * width, target + high * width)
        if counts is None and width < LANES:
            for k in range(low * width, high * width):
                if is_sum(load(sums, source + k)):
                    add_to(out, target + k, load(sums, source + k))
        elif counts is None:
            for row in range(low * width, high * width, width):
                named = False
                for k in range(row, row + width):
                    named |= is_sum(load(sums, source + k))
                for k in range(row, row + width * named):
                    add_to(out, target + k, load(sums, source + k))
        else:
            for slot in range(low, high):
                count = 0
                for table in range(first, end, slots):
                    count += load(counts, table + slot)
                    store(counts, table + slot, 0)
                for k in range(slot * width, (slot + (count > 0)) * width):
                    finish(out, target + k, load(sums, source + k), count, pool)
        start += high - low


@loop
def write_bundles(
    start: int,
    stop: int,
    first_slab: int,
    sums: np.ndarray,
    counts: None,
    sizes: Sizes,
    base: np.ndarray,
    raw: np.ndarray,
    out: np.ndarray,
) -> None:
    """`write_tables`, with each column of a table going to a slab of its own."""
    _, slots, _, pieces, _, _ = sizes
    while start < stop:
        bundle, low, high = join_block(start, stop, sums, counts, sizes)
        source, target = bundle * pieces * slots * BUNDLE, (first_slab + bundle) * slots * BUNDLE
        for column in range(BUNDLE):
            if target < len(out):
                copy_base(base, raw, out, target + low, target + high)
                for slot in range(low, high):
                    total = load(sums, source + slot * BUNDLE + column)
                    if is_sum(total):
                        add_to(out, target + slot, total)
            target += slots
        start += high - low

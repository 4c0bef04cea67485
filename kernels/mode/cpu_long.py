"""Rows too long for one hash table, which threads may share.

Each thread counts a piece of the row, and the tables are merged in pairs. If there are too many
keys for that, the tables' entries and the rest of the row are sorted into buckets by a hash, and
each bucket is counted alone. So a table that fills late has not been a waste.
"""

import itertools
import secrets

import numpy as np

import opframe
from opframe import half

from ..common import simd
from ..common.columns import contiguous_rows
from ..common.keys import SIGNED, key_of
from ..common.loops import loop
from .cpu_keys import hash_of, last_position
from .cpu_table import (
    DISTINCT,
    FIRST_MULTIPLIER,
    Table,
    add,
    best,
    count_row,
    is_full,
    merge,
    new_table,
)

# Buckets are used once a table outgrows the caches, or a piece has fewer than this many elements
# for each key. A table that is to be merged handles each key twice, and so needs twice as many.
MAX_DISTINCT = 1 << 17
MIN_ELEMENTS_PER_KEY = 8
# A full table with fewer elements than this for each key saves less than its entries cost.
MIN_KEPT_ELEMENTS_PER_KEY = 3
# Keys to merge that are worth waking a thread for.
MERGE_GRAIN = 1 << 14
# A bucket's table should fit the L2 cache, but so must the ends of all the buckets being filled.
BUCKET_LENGTH = 1 << 12
MAX_BUCKET_BITS = 11
# The buckets' first hash, drawn once for the process.
BUCKET_MULTIPLIER = secrets.randbits(63) | 1
# In place of a count, when a bucket has too many distinct keys.
TOO_MANY = -2


def long_rows(
    start: int,
    stop: int,
    x: np.ndarray,
    order: int,
    out: np.ndarray,
    indices: np.ndarray,
    ctx: opframe.CPUContext,
    threads: int,
) -> None:
    """Find the modes of some of the rows that run along axis 1 of `x`, with `threads` for each."""
    for first, rows in contiguous_rows(x, start, stop):
        for i, row in enumerate(rows, first):
            cuts = [len(row) * k // threads for k in range(threads + 1)]
            pieces = [row[begin:end] for begin, end in itertools.pairwise(cuts)]
            key = key_of_mode(ctx, pieces, order)
            indices[i] = last_position(row, key, order)
            out[i] = row[indices[i]]


def key_of_mode(ctx: opframe.CPUContext, pieces: list[np.ndarray], order: int) -> int:
    tables, rests = count_pieces(ctx, pieces, order)
    if not any(map(len, rests)):
        merge_tables(ctx, tables)
        if len(tables) == 1:
            return best(tables[0], order, -1, 0)[1]
    keys = [table.keys[: table.state[DISTINCT]] for table in tables]
    counts = [table.counts for table in tables]
    del tables  # frees the slots
    multiplier = BUCKET_MULTIPLIER
    while (key := count_buckets(ctx, rests, keys, counts, order, multiplier)) is None:
        multiplier = (multiplier * FIRST_MULTIPLIER + 2) % 2**63
    return key


def count_pieces(
    ctx: opframe.CPUContext, pieces: list[np.ndarray], order: int
) -> tuple[list[Table], list[np.ndarray]]:
    """Tables of the pieces' beginnings, and the ends of the pieces that those leave out."""
    capacity = min(MAX_DISTINCT, len(pieces[0]) // (MIN_ELEMENTS_PER_KEY * min(len(pieces), 2)))
    tables, rests = [], list(pieces)

    def count(start: int, stop: int) -> None:
        for k in range(start, stop):
            table = new_table(capacity)
            done = count_row(table, pieces[k], order)
            if done >= MIN_KEPT_ELEMENTS_PER_KEY * capacity:
                tables.append(table)
                rests[k] = pieces[k][done:]

    ctx.parallel_for(count, len(pieces))
    return tables, rests


def merge_tables(ctx: opframe.CPUContext, tables: list[Table]) -> None:
    """Merge in pairs and drop the emptied tables, until one is left or a merge does not fit."""

    def merge_pairs(start: int, stop: int) -> bool:
        return all(merge(tables[k], tables[-1 - k]) for k in range(start, stop))

    while pairs := len(tables) // 2:
        grain = MERGE_GRAIN // int(tables[-1].state[DISTINCT]) + 1
        if not all(ctx.parallel_for(merge_pairs, pairs, grain=grain)):
            return
        del tables[-pairs:]


def count_buckets(
    ctx: opframe.CPUContext,
    rests: list[np.ndarray],
    keys: list[np.ndarray],
    counts: list[np.ndarray],
    order: int,
    multiplier: int,
) -> int | None:
    """The mode's key, or None in the rare case that the hash spreads the keys badly."""
    length = sum(map(len, rests + keys))
    bits = min(max(length // BUCKET_LENGTH, 2).bit_length() - 1, MAX_BUCKET_BITS)
    elements, edges = into_buckets(ctx, rests, rests, order, multiplier, bits)
    entry_keys, entry_edges = into_buckets(ctx, keys, keys, SIGNED, multiplier, bits)
    entry_counts, _ = into_buckets(ctx, keys, counts, SIGNED, multiplier, bits)
    # Numba would compile the table again for an array that differs from the pieces in this.
    elements.flags.writeable = rests[0].flags.writeable

    def count(start: int, stop: int) -> tuple[int, int]:
        table = new_table(4 * (length >> bits))
        entries = entry_keys, entry_counts, entry_edges
        return best_of_buckets(start, stop, table, elements, edges, *entries, order)

    found = ctx.parallel_for(count, 1 << bits, grain=max(1, (1 << bits) // len(rests)))
    if any(count == TOO_MANY for count, _ in found):
        return None
    return min((-count, key) for count, key in found)[1]


def into_buckets(
    ctx: opframe.CPUContext,
    pieces: list[np.ndarray],
    values: list[np.ndarray],
    order: int,
    multiplier: int,
    bits: int,
) -> tuple[np.ndarray, np.ndarray]:
    """`values`, stably sorted by `bits` of the hash of `pieces`, and the edges of the buckets."""
    length = sum(map(len, pieces))
    if not pieces:
        return np.empty(0, np.int64), np.zeros((1 << bits) + 1, np.int64)
    cursors = np.zeros((len(pieces), 1 << bits), np.int64)
    buckets = ctx.empty(length, values[0].dtype).data[:]

    def distribute(start: int, stop: int, target: np.ndarray) -> None:
        for k in range(start, stop):
            fill_buckets(pieces[k], values[k], order, multiplier, 64 - bits, cursors[k], target)

    ctx.parallel_for(distribute, len(pieces), buckets[:0])
    sizes = cursors.T.ravel()
    cursors[:] = (sizes.cumsum() - sizes).reshape(-1, len(pieces)).T
    edges = np.append(cursors[0], length)
    ctx.parallel_for(distribute, len(pieces), buckets)
    return buckets, edges


@loop
def fill_buckets(
    piece: np.ndarray,
    values: np.ndarray,
    order: int,
    multiplier: int,
    shift: int,
    cursors: np.ndarray,
    buckets: np.ndarray,
) -> None:
    """Move each bucket's cursor past its values, and write them there if `buckets` has room."""
    for i in range(len(piece)):
        key = key_of(np.int64(piece[i]), order, simd.itemsize(piece))
        bucket = np.uint64(hash_of(key, multiplier, shift))
        cursor = cursors[bucket]
        cursors[bucket] = cursor + 1
        if len(buckets):
            half.store(buckets, cursor, values[i])


@loop
def best_of_buckets(
    start: int,
    stop: int,
    table: Table,
    elements: np.ndarray,
    edges: np.ndarray,
    keys: np.ndarray,
    counts: np.ndarray,
    entry_edges: np.ndarray,
    order: int,
) -> tuple[int, int]:
    """The highest count in some of the buckets and the smallest key that has it, or TOO_MANY."""
    best_count, best_key = -1, 0
    for i in range(start, stop):
        count_row(table, elements[edges[i] : edges[i + 1]], order)
        for entry in range(entry_edges[i], entry_edges[i + 1]):
            if not is_full(table):
                add(table, keys[entry : entry + 1], counts[entry])
        if is_full(table):
            return TOO_MANY, 0
        best_count, best_key = best(table, order, best_count, best_key)
    return best_count, best_key

"""Rows too long for one hash table, which threads may share.

Each thread counts a piece of the row, and the tables are merged in pairs. If there are too many
keys for that, the row is first sorted into buckets by a hash, and each bucket is counted alone.
"""

import itertools
from secrets import randbits

import numpy as np

import opframe

from ..common import half, simd
from ..common.loops import loop
from .cpu_keys import hash_of, key_of, last_position
from .cpu_rows import contiguous_rows
from .cpu_table import DISTINCT, TOO_MANY, best_of_parts, merge, new_table

# Buckets are used once a table outgrows the caches, or a piece has fewer than this many elements
# for each key. A table that is to be merged handles each key twice, and so needs twice as many.
MAX_DISTINCT = 1 << 17
MIN_ELEMENTS_PER_KEY = 8
# Keys to merge that are worth waking a thread for.
MERGE_GRAIN = 1 << 14
# A bucket's table should fit the L2 cache, but so must the ends of all the buckets being filled.
BUCKET_LENGTH = 1 << 12
MAX_BUCKET_BITS = 11


def long_rows(
    start: int,
    stop: int,
    x: np.ndarray,
    infinity: int,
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
            key = merge_tables(ctx, pieces, infinity)
            while key is None:
                key = count_buckets(ctx, pieces, infinity)
            indices[i] = last_position(row, key, infinity)
            out[i] = row[indices[i]]


def merge_tables(ctx: opframe.CPUContext, pieces: list[np.ndarray], infinity: int) -> int | None:
    """The mode's key, or None if there are too many keys."""
    capacity = min(MAX_DISTINCT, len(pieces[0]) // (MIN_ELEMENTS_PER_KEY * min(len(pieces), 2)))
    tables = [new_table(capacity) for _ in pieces]

    def count(start: int, stop: int) -> list[tuple[int, int]]:
        return [
            best_of_parts(tables[k], pieces[k], np.array([0, len(pieces[k])]), infinity)
            for k in range(start, stop)
        ]

    def merge_pairs(start: int, stop: int) -> list[tuple[int, int]]:
        return [merge(tables[k], tables[-1 - k], infinity) for k in range(start, stop)]

    found = ctx.parallel_for(count, len(pieces))
    while all(count != TOO_MANY for count, _ in itertools.chain(*found)):
        if len(tables) == 1:
            return found[0][0][1]
        pairs, keys = len(tables) // 2, int(tables[-1].state[DISTINCT])
        found = ctx.parallel_for(merge_pairs, pairs, grain=MERGE_GRAIN // keys + 1)
        del tables[-pairs:]
    return None


def count_buckets(ctx: opframe.CPUContext, pieces: list[np.ndarray], infinity: int) -> int | None:
    """The mode's key, or None in the rare case that the hash drawn spreads the keys badly."""
    length = sum(map(len, pieces))
    bits = min(max(length // BUCKET_LENGTH, 2).bit_length() - 1, MAX_BUCKET_BITS)
    hashing = infinity, randbits(63) | 1, 64 - bits
    cursors = np.zeros((len(pieces), 1 << bits), np.int64)
    buckets = ctx.empty(length, pieces[0].dtype).data[:]

    def distribute(start: int, stop: int, target: np.ndarray) -> None:
        for k in range(start, stop):
            fill_buckets(pieces[k], *hashing, cursors[k], target)

    ctx.parallel_for(distribute, len(pieces), buckets[:0])
    sizes = cursors.T.ravel()
    cursors[:] = (sizes.cumsum() - sizes).reshape(-1, len(pieces)).T
    edges = np.append(cursors[0], length)
    ctx.parallel_for(distribute, len(pieces), buckets)
    # Numba would compile the table again for an array that differs from the pieces in this.
    buckets.flags.writeable = pieces[0].flags.writeable

    def count(start: int, stop: int) -> tuple[int, int]:
        table = new_table(4 * (length >> bits))
        return best_of_parts(table, buckets, edges[start : stop + 1], infinity)

    found = ctx.parallel_for(count, 1 << bits, grain=(1 << bits) // len(pieces))
    if any(count == TOO_MANY for count, _ in found):
        return None
    return min((-count, key) for count, key in found)[1]


@loop
def fill_buckets(
    piece: np.ndarray,
    infinity: int,
    multiplier: int,
    shift: int,
    cursors: np.ndarray,
    buckets: np.ndarray,
) -> None:
    """Move each bucket's cursor past its elements, and write them there if `buckets` has room."""
    for i in range(len(piece)):
        key = key_of(np.int64(piece[i]), infinity, simd.itemsize(piece))
        bucket = np.uint64(hash_of(key, multiplier, shift))
        cursor = cursors[bucket]
        cursors[bucket] = cursor + 1
        if len(buckets):
            half.store(buckets, cursor, piece[i])

"""Few distinct values on the CPU: each thread lists those of its piece in a hash table.

The lists, which are short, are then grouped by sorting.
"""

import itertools
import secrets
from typing import Any, NamedTuple

import numpy as np

from opframe import CPUContext
from opframe.half import load, store

from ..common import simd
from ..common.keys import order_of
from ..common.loops import loop, subroutine
from ..common.sort.cpu import GRAIN
from .cpu_sort import by_sorting, is_nan
from .groups import Groups, Wanted

# A larger table outgrows the caches, and one with fewer elements for each entry saves too little.
MAX_ENTRIES = 1 << 19
MIN_ELEMENTS_PER_ENTRY = 4
# A table starts with room for so many, in the nearest caches, and grows fourfold.
FIRST_ENTRIES = 1 << 11
# A collision is a mispredicted branch, and costs as much as several elements.
SLOTS_PER_ENTRY = 8
# Under this many elements, the second sort costs more than a table saves.
MIN_LENGTH = 1 << 13
# The hash is drawn once for the process, so that no input can be made to collide in it.
MULTIPLIER = secrets.randbits(63) | 1
GOLDEN_RATIO = 0x9E3779B97F4A7C15 - 2**64
# Elements that are hashed at a time, and tested for being all the same.
BLOCK = 256


class Entries(NamedTuple):
    """The distinct values of a piece, in order of appearance."""

    firsts: np.ndarray
    counts: np.ndarray


def by_tables(ctx: CPUContext, x: np.ndarray, dtype: np.dtype, wanted: Wanted) -> Groups | None:
    """None if the bits `x` have too many distinct values."""
    n, order = len(x), order_of(dtype)
    if n < MIN_LENGTH:
        return None
    pieces = min(ctx.threads, -(-n // GRAIN))
    cuts = list(itertools.pairwise(n * k // pieces for k in range(pieces + 1)))
    most = min(MAX_ENTRIES, n // pieces // MIN_ELEMENTS_PER_ENTRY, 2 << 8 * x.itemsize)
    inverse = ctx.empty(n, wanted.dtype) if wanted.inverse else None
    numbers = np.empty(0, wanted.dtype) if inverse is None else inverse.data

    def list_pieces(start: int, stop: int) -> list[Entries | None]:
        return [list_piece(x[a:b], order, most, numbers[a:b], a) for a, b in cuts[start:stop]]

    ranges = ctx.parallel_for(list_pieces, pieces)
    lists = [entries for of_range in ranges for entries in of_range if entries]
    if len(lists) < pieces:
        return None

    positions, counts = map(np.concatenate, zip(*lists, strict=True))
    ranked = wanted._replace(inverse=wanted.inverse or wanted.counts)
    groups = by_sorting(ctx, x[positions], order, dtype, ranked)
    if groups.firsts is not None:
        groups.firsts.data[:] = positions[groups.firsts.data]
    if groups.inverse is None:
        return groups
    ranks = groups.inverse.data.astype(np.int64, copy=False)
    if groups.counts is not None:
        groups.counts.data[:] = np.bincount(ranks, counts)
    if inverse is not None:
        own_ranks = np.split(ranks, np.cumsum([len(entries.firsts) for entries in lists]))

        def renumber_pieces(start: int, stop: int) -> None:
            for k in range(start, stop):
                renumber(*cuts[k], numbers, own_ranks[k])

        ctx.parallel_for(renumber_pieces, pieces)
    return groups._replace(inverse=inverse)


def list_piece(
    x: np.ndarray, order: int, most: int, numbers: np.ndarray, offset: int
) -> Entries | None:
    """None once it is clear that there are more than `most`."""
    keys, firsts, counts = np.empty((3, most + BLOCK + 1), np.int64)
    homes, room, done, size = np.empty(BLOCK, np.int64), FIRST_ENTRIES, 0, 0
    while True:
        slot_bits = (min(SLOTS_PER_ENTRY * room, 2 * (most + BLOCK)) - 1).bit_length()
        table = np.zeros(1 << slot_bits, np.int32), keys, firsts, counts, homes
        done, size = fill_table(
            x, order, done, size, min(room, most), *table, MULTIPLIER, 64 - slot_bits, numbers
        )
        if done == len(x):
            return Entries(firsts[1 : size + 1] + offset, counts[1 : size + 1])
        if size + still_to_come(counts[1 : size + 1], done, len(x)) >= most:
            return None
        room *= 4


def still_to_come(counts: np.ndarray, done: int, length: int) -> float:
    """A low guess at the new values in the rest of a piece, which frequent values do not mislead.

    Values met once, beside those met twice, tell how many were never met (Chao's estimate). New
    ones come no faster than those met once did.
    """
    once, twice = (np.count_nonzero(counts == times) for times in (1, 2))
    return once * min(once / (2 * twice + 4), (length - done) / done)


@subroutine
def home_of(bits: int, multiplier: int, shift: int) -> Any:
    mixed = np.uint64(bits * multiplier)
    return np.int64((mixed ^ mixed >> np.uint64(32)) * np.uint64(GOLDEN_RATIO) >> np.uint64(shift))


@loop
def fill_table(
    x: np.ndarray,
    order: int,
    done: int,
    size: int,
    room: int,
    slots: np.ndarray,
    keys: np.ndarray,
    firsts: np.ndarray,
    counts: np.ndarray,
    homes: np.ndarray,
    multiplier: int,
    shift: int,
    numbers: np.ndarray,
) -> tuple[int, int]:
    """Go on from x[done] and `size` entries, with new `slots`, until there are `room`. Give both.

    An entry is a pattern of bits, so the two zeros have one each. A NaN is in no slot, and so
    always makes a new one. Entries start at 1; `numbers`, unless empty, gets them from 0.
    """
    entry, last_slot, itemsize = 0, len(slots) - 1, simd.itemsize(x)
    for entry in range(1, size + 1):
        if not is_nan(keys[entry], order, itemsize):
            slot = home_of(keys[entry], multiplier, shift)
            while load(slots, slot):
                slot = slot + 1 & last_slot
            store(slots, slot, entry)
    while done < len(x) and size < room:
        length, differences = min(BLOCK, len(x) - done), 0
        for i in range(length):
            differences |= load(x, done + i) ^ load(x, done)
        # Each increment of one counter would wait for the last, so a constant block is one element.
        entered = length if differences or is_nan(load(x, done), order, itemsize) else 1
        for i in range(entered):
            store(homes, i, home_of(np.int64(load(x, done + i)), multiplier, shift))
            simd.prefetch(slots, load(homes, i))
        for i in range(entered):
            bits, slot = np.int64(load(x, done + i)), load(homes, i)
            entry = load(slots, slot)
            while entry and load(keys, entry) != bits:
                slot = slot + 1 & last_slot
                entry = load(slots, slot)
            if not entry:
                size = entry = size + 1
                if not is_nan(bits, order, itemsize):
                    store(slots, slot, entry)
                keys[entry], firsts[entry], counts[entry] = bits, done + i, 0
            store(counts, entry, load(counts, entry) + 1)
            store(homes, i, entry)
        counts[entry] += length - entered
        for i in range(length if len(numbers) else 0):
            store(numbers, done + i, (load(homes, i) if entered > 1 else entry) - 1)
        done += length
    return done, size


@loop
def renumber(start: int, stop: int, numbers: np.ndarray, ranks: np.ndarray) -> None:
    for i in range(start, stop):
        store(numbers, i, load(ranks, load(numbers, i)))

"""Few distinct values on the CPU: each thread lists those of its piece in a hash table.

The lists, which are short, are then grouped by sorting.
"""

import itertools
import secrets
from typing import NamedTuple

import numpy as np

from opframe import CPUContext
from opframe.half import load, store

from ..common import simd
from ..common.keys import order_of
from ..common.loops import loop
from ..common.sort.cpu import GRAIN
from .cpu_sort import by_sorting, is_nan
from .groups import Groups, Wanted

# A larger table outgrows the caches, and one with fewer elements for each entry saves too little.
MAX_ENTRIES = 1 << 17
MIN_ELEMENTS_PER_ENTRY = 8
# A collision is a mispredicted branch, and costs as much as several elements.
SLOTS_PER_ENTRY = 4
# Under this many elements, the second sort costs more than a table saves.
MIN_LENGTH = 1 << 13
# The hash is drawn once for the process, so that no input can be made to collide in it.
MULTIPLIER = secrets.randbits(63) | 1
GOLDEN_RATIO = 0x9E3779B97F4A7C15 - 2**64
# Elements that are tested at once for being all the same.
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
    capacity = min(MAX_ENTRIES, n // pieces // MIN_ELEMENTS_PER_ENTRY, 2 << 8 * x.itemsize)
    slot_bits = (SLOTS_PER_ENTRY * capacity - 1).bit_length()
    inverse = ctx.empty(n, wanted.dtype) if wanted.inverse else None
    numbers = np.empty(0, wanted.dtype) if inverse is None else inverse.data

    def list_piece(begin: int, end: int) -> Entries | None:
        slots = np.zeros(1 << slot_bits, np.int32)
        keys, firsts, counts = np.empty((3, capacity + 1), np.int64)
        table = slots, keys, firsts, counts, MULTIPLIER, 64 - slot_bits
        size = fill_table(x[begin:end], order, *table, numbers[begin:end])
        return Entries(firsts[1 : size + 1] + begin, counts[1 : size + 1]) if size else None

    ranges = ctx.parallel_for(lambda a, b: list(itertools.starmap(list_piece, cuts[a:b])), pieces)
    lists = [entries for of_range in ranges for entries in of_range if entries]
    if len(lists) < pieces:
        return None

    positions, counts = map(np.concatenate, zip(*lists, strict=True))
    groups = by_sorting(ctx, x[positions], order, dtype, wanted._replace(inverse=True))
    assert groups.inverse is not None
    ranks = groups.inverse.data.astype(np.int64, copy=False)
    if groups.firsts is not None:
        groups.firsts.data[:] = positions[groups.firsts.data]
    if groups.counts is not None:
        groups.counts.data[:] = np.bincount(ranks, counts)
    if inverse is not None:
        own_ranks = np.split(ranks, np.cumsum([len(entries.firsts) for entries in lists]))

        def renumber_pieces(start: int, stop: int) -> None:
            for k in range(start, stop):
                renumber(*cuts[k], numbers, own_ranks[k])

        ctx.parallel_for(renumber_pieces, pieces)
    return groups._replace(inverse=inverse)


@loop
def fill_table(
    x: np.ndarray,
    order: int,
    slots: np.ndarray,
    keys: np.ndarray,
    firsts: np.ndarray,
    counts: np.ndarray,
    multiplier: int,
    shift: int,
    numbers: np.ndarray,
) -> int:
    """Give the number of entries, which start at 1, or 0 if there are too many.

    An entry is a pattern of bits, so the two zeros have one each. A NaN is in no slot, and so
    always makes a new one. Unless `numbers` is empty, it gets each element's entry, from 0.
    """
    size, entry, last_slot = 0, 0, len(slots) - 1
    for begin in range(0, len(x), BLOCK):
        end, differences = min(begin + BLOCK, len(x)), 0
        for i in range(begin, end):
            differences |= load(x, i) ^ load(x, begin)
        # Each increment of one counter would wait for the last, so a constant block is one element.
        constant = not differences and not is_nan(load(x, begin), order, simd.itemsize(x))
        for i in range(begin, begin + 1 if constant else end):
            bits = np.int64(load(x, i))
            mixed = np.uint64(bits * multiplier)
            slot = np.int64(
                (mixed ^ mixed >> np.uint64(32)) * np.uint64(GOLDEN_RATIO) >> np.uint64(shift)
            )
            entry = load(slots, slot)
            while entry and load(keys, entry) != bits:
                slot = slot + 1 & last_slot
                entry = load(slots, slot)
            if not entry:
                size = entry = size + 1
                if size == len(keys):
                    return 0
                if not is_nan(bits, order, simd.itemsize(x)):
                    store(slots, slot, entry)
                keys[entry], firsts[entry], counts[entry] = bits, i, 0
            store(counts, entry, load(counts, entry) + 1)
            if len(numbers):
                store(numbers, i, entry - 1)
        if constant:
            counts[entry] += end - begin - 1
            for i in range(begin, min(end, len(numbers))):
                store(numbers, i, entry - 1)
    return size


@loop
def renumber(start: int, stop: int, numbers: np.ndarray, ranks: np.ndarray) -> None:
    for i in range(start, stop):
        store(numbers, i, load(ranks, load(numbers, i)))

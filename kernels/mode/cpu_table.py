"""A hash table that counts keys.

Keys and counts lie in order of arrival, and a sparse array of slots points at them, so no key has
to stand for "empty". The slots in use grow and shrink with the data, to stay in the nearest cache.
If keys collide far more than chance allows, the table takes a secret hash and starts again.
"""

import secrets
from typing import NamedTuple

import numpy as np

from opframe import half

from ..common import simd
from ..common.keys import SIGNED, key_of
from ..common.loops import loop, subroutine
from .cpu_keys import hash_of

# Elements turned into keys at a time.
BLOCK = 256
# 16 KiB of slots, which fit any L1 cache.
MIN_SLOTS = 1 << 12
# A collision is a mispredicted branch and costs as much as several keys, so slots are plentiful.
SLOTS_PER_KEY = 8
# The first hash, by the golden ratio: it spreads a run of integers with no collision at all.
FIRST_MULTIPLIER = 0x9E3779B97F4A7C15 - 2**64
# Where the later hashes come from, drawn once for the process.
SEED = secrets.randbits(63)

# The words of `Table.state`. A slot that holds BASE + i points at entry i, and any other is free.
# CREDIT is how many more collisions to put up with, and SECRET is where new hashes come from.
DISTINCT, BASE, SHIFT, MULTIPLIER, CREDIT, SECRET = range(6)
# Slots are wiped before BASE gets this far. A new table starts here, so its first use wipes them.
SLOT_LIMIT = 1 << 32


class Table(NamedTuple):
    state: np.ndarray
    slots: np.ndarray
    keys: np.ndarray
    counts: np.ndarray
    block: np.ndarray


def most_slots(capacity: int) -> int:
    return max(MIN_SLOTS, 1 << (SLOTS_PER_KEY // 2 * capacity - 1).bit_length())


def table_bytes(capacity: int) -> int:
    """The size of the arrays in `new_table(capacity)`."""
    return 4 * most_slots(capacity) + 8 * (2 * capacity + 3 * BLOCK)


def new_table(capacity: int) -> Table:
    """A table for up to `capacity` distinct keys. Memory that it does not need is not touched."""
    slots = np.empty(most_slots(capacity), np.uint32)
    state = np.array([0, SLOT_LIMIT, 64, FIRST_MULTIPLIER, 0, SEED], np.int64)
    keys, counts = np.empty(capacity + BLOCK, np.int64), np.empty(capacity + BLOCK, np.int64)
    return Table(state, slots, keys, counts, np.empty(BLOCK, np.int64))


@loop
def merge(table: Table, other: Table) -> bool:
    """Move counts from `other` to `table`. False if that is full before it has them all."""
    for entry in range(other.state[DISTINCT]):
        if is_full(table):
            return False
        add(table, other.keys[entry : entry + 1], other.counts[entry])
        other.counts[entry] = 0
    return True


@subroutine
def is_full(table: Table) -> bool:
    """Whether the table holds more keys than its capacity, and so may take no more."""
    return table.state[DISTINCT] + BLOCK > len(table.keys)


@loop
def count_row(table: Table, row: np.ndarray, order: int) -> int:
    """Empty the table and count `row` in it until it is full. Give how many elements that was."""
    clear(table)
    keys, size = table.block, simd.itemsize(row)
    for start in range(0, len(row), BLOCK):
        if is_full(table):
            return start
        n, differences = min(BLOCK, len(row) - start), 0
        for i in range(n):
            bits = half.load(row, start + i)
            keys[i] = key_of(np.int64(bits), order, size)
            differences |= bits ^ half.load(row, start)
        # Each increment of one counter would wait for the last, so a constant block is one key.
        add(table, keys[: n if differences else 1], 1 if differences else n)
    return len(row)


@subroutine
def add(table: Table, keys: np.ndarray, times: int) -> None:
    """Count up to BLOCK keys, so many times each, in a table that is not full."""
    state = table.state
    size, done = 1 << 64 - state[SHIFT], 0
    state[CREDIT] = min(state[CREDIT], state[DISTINCT] + BLOCK) + (len(keys) + 1) // 2
    while True:
        done += insert(state, table.slots, table.keys, table.counts, keys[done:], times)
        if done == len(keys):
            break
        state[SECRET] = state[SECRET] * FIRST_MULTIPLIER + 1
        state[MULTIPLIER] = state[SECRET] ^ state[SECRET] >> 32 | 1
        rebuild(table, size)
    distinct = state[DISTINCT]
    if SLOTS_PER_KEY * distinct > size and size < len(table.slots):
        rebuild(table, min(4 * size, len(table.slots)))


@subroutine
def insert(
    state: np.ndarray,
    slots: np.ndarray,
    known: np.ndarray,
    counts: np.ndarray,
    keys: np.ndarray,
    times: int,
) -> int:
    """Give how many keys were counted before the credit ran out."""
    distinct, base, multiplier = state[DISTINCT], state[BASE], state[MULTIPLIER]
    shift, credit = state[SHIFT], state[CREDIT]
    for i in range(len(keys)):
        key = keys[i]
        slot = hash_of(key, multiplier, shift)
        entry = half.load(slots, slot) - base
        while entry >= 0 and half.load(known, entry) != key:
            slot = slot + 1 & (1 << 64 - state[SHIFT]) - 1
            entry = half.load(slots, slot) - base
            credit -= 1
            if credit < 0:
                state[DISTINCT] = distinct
                return i
        if entry >= 0:
            half.store(counts, entry, half.load(counts, entry) + times)
        else:
            half.store(slots, slot, base + distinct)
            half.store(known, distinct, key)
            half.store(counts, distinct, times)
            distinct += 1
    state[DISTINCT], state[CREDIT] = distinct, credit
    return len(keys)


@subroutine
def rebuild(table: Table, size: int) -> None:
    """Point the first `size` slots, a power of two, at the keys afresh."""
    state, slots, shift = table.state, table.slots, 64
    while 1 << 64 - shift < size:
        shift -= 1
    state[SHIFT], state[BASE], state[CREDIT] = shift, 1, state[DISTINCT] + BLOCK
    for slot in range(size):
        slots[slot] = 0
    for entry in range(state[DISTINCT]):
        slot = hash_of(table.keys[entry], state[MULTIPLIER], shift)
        while slots[slot]:
            slot = slot + 1 & size - 1
        slots[slot] = 1 + entry


@subroutine
def clear(table: Table) -> None:
    """Raising the base frees every slot at no cost."""
    state = table.state
    size, distinct = 1 << 64 - state[SHIFT], state[DISTINCT]
    state[BASE] += distinct
    state[DISTINCT] = 0
    too_sparse = size > max(MIN_SLOTS, 8 * SLOTS_PER_KEY * distinct)
    if too_sparse or state[BASE] + len(table.slots) >= SLOT_LIMIT:
        rebuild(table, max(MIN_SLOTS, size // 4))


@loop
def best(table: Table, order: int, best_count: int, best_key: int) -> tuple[int, int]:
    """Improve on a count and its key. The smaller key wins a tie, and NaN has a count of 0."""
    for entry in range(table.state[DISTINCT]):
        count, key = table.counts[entry], table.keys[entry]
        if count >= best_count:
            if key > order > SIGNED:
                count = 0
            if count > best_count or (count == best_count and key < best_key):
                best_count, best_key = count, key
    return best_count, best_key

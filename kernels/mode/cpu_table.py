"""A hash table that counts keys.

Keys and counts lie in order of arrival, and a sparse array of slots points at them, so no key has
to stand for "empty". The slots in use grow and shrink with the data, to stay in the nearest cache.
If keys collide far more than chance allows, the table draws a secret hash and starts again.
"""

import secrets
from typing import NamedTuple

import numpy as np

import opframe

from ..common import half, simd
from .cpu_keys import key_of

# Elements turned into keys at a time.
BLOCK = 256
# 16 KiB of slots, which fit any L1 cache.
MIN_SLOTS = 1 << 12
# A collision is a mispredicted branch and costs as much as several keys, so slots are plentiful.
SLOTS_PER_KEY = 8
# The first hash, by the golden ratio: it spreads a run of integers with no collision at all.
FIRST_MULTIPLIER = 0x9E3779B97F4A7C15 - 2**64

# The words of `Table.state`. A slot that holds BASE + i points at entry i, and any other is free.
# CREDIT is how many more collisions to put up with, and SECRET is where new hashes come from.
DISTINCT, BASE, SHIFT, MULTIPLIER, CREDIT, SECRET = range(6)


class Table(NamedTuple):
    state: np.ndarray
    slots: np.ndarray
    keys: np.ndarray
    counts: np.ndarray
    block_keys: np.ndarray
    block_counts: np.ndarray


def new_table(capacity: int) -> Table:
    """A table for up to `capacity` distinct keys. Memory that it does not need is not touched."""
    slots = max(MIN_SLOTS, 1 << (SLOTS_PER_KEY // 2 * capacity - 1).bit_length())
    state = np.array([0, 0, 0, FIRST_MULTIPLIER, 0, secrets.randbits(63)], np.int64)
    keys, counts = np.empty((2, capacity + 1), np.int64)
    block_keys, block_counts = np.ones((2, BLOCK), np.int64)
    table = Table(state, np.empty(slots, np.uint32), keys, counts, block_keys, block_counts)
    rebuild(table, MIN_SLOTS)
    return table


@opframe.jit(_nrt=False)
def count_row(table: Table, row: np.ndarray, infinity: int) -> bool:
    """Empty the table and count `row` in it. False if it has too many distinct keys."""
    clear(table)
    keys, counts, size = table.block_keys, table.block_counts, simd.itemsize(row)
    for block in range(0, len(row), BLOCK):
        n, differences = min(BLOCK, len(row) - block), 0
        for i in range(n):
            bits = half.load(row, block + i)
            keys[i] = key_of(np.int64(bits), infinity, size)
            differences |= bits ^ half.load(row, block)
        counts[0] = 1 if differences else n
        if not add(table, keys, counts, n if differences else 1):
            return False
    return True


@opframe.jit(_nrt=False)
def add(table: Table, keys: np.ndarray, counts: np.ndarray, n: int) -> bool:
    """Add the first `n` keys, each as often as `counts` says. False if the table fills up."""
    state = table.state
    state[CREDIT] = min(state[CREDIT], state[DISTINCT] + BLOCK) + n // 2
    done = 0
    while done < n:
        size = 1 << 64 - state[SHIFT]
        room = len(table.keys) if size == len(table.slots) else size // SLOTS_PER_KEY + 1
        room = min(room, len(table.keys))
        done = add_until(table, keys, counts, done, n, room)
        if state[DISTINCT] == len(table.keys):
            return False
        if state[CREDIT] < 0:
            state[SECRET] = state[SECRET] * FIRST_MULTIPLIER + 1
            state[MULTIPLIER] = state[SECRET] ^ state[SECRET] >> 32 | 1
            rebuild(table, size)
        elif state[DISTINCT] >= room:
            rebuild(table, min(4 * size, len(table.slots)))
    return True


@opframe.jit(_nrt=False, forceinline=True)
def add_until(
    table: Table, keys: np.ndarray, counts: np.ndarray, start: int, stop: int, room: int
) -> int:
    """Stop early, and say where, when the credit is spent or there are `room` distinct keys."""
    state, slots = table.state, table.slots
    distinct, base, multiplier = state[DISTINCT], state[BASE], state[MULTIPLIER]
    shift, mask = np.uint64(state[SHIFT]), (1 << 64 - state[SHIFT]) - 1
    i = start
    while i < stop:
        key, count = half.load(keys, i), half.load(counts, i)
        slot = np.int64(np.uint64(key * multiplier) >> shift)
        entry = half.load(slots, slot) - base
        while entry >= 0 and half.load(table.keys, entry) != key:
            slot = slot + 1 & mask
            entry = half.load(slots, slot) - base
            state[CREDIT] -= 1
            if state[CREDIT] < 0:
                stop = i
        i += 1
        if entry >= 0:
            half.store(table.counts, entry, half.load(table.counts, entry) + count)
        else:
            half.store(slots, slot, base + distinct)
            half.store(table.keys, distinct, key)
            half.store(table.counts, distinct, count)
            distinct += 1
            if distinct >= room:
                break
    state[DISTINCT] = distinct
    return i


@opframe.jit(_nrt=False)
def rebuild(table: Table, size: int) -> None:
    """Point the first `size` slots, a power of two, at the keys afresh."""
    state, slots, shift = table.state, table.slots, 64
    while 1 << 64 - shift < size:
        shift -= 1
    state[SHIFT], state[BASE], state[CREDIT] = shift, 1, state[DISTINCT] + BLOCK
    for slot in range(size):
        slots[slot] = 0
    for entry in range(state[DISTINCT]):
        slot = np.int64(np.uint64(table.keys[entry] * state[MULTIPLIER]) >> np.uint64(shift))
        while slots[slot]:
            slot = slot + 1 & size - 1
        slots[slot] = 1 + entry


@opframe.jit(_nrt=False)
def clear(table: Table) -> None:
    """Raising the base frees every slot at no cost."""
    state = table.state
    size, distinct = 1 << 64 - state[SHIFT], state[DISTINCT]
    state[BASE] += distinct
    state[DISTINCT] = 0
    if size > max(MIN_SLOTS, 8 * SLOTS_PER_KEY * distinct) or state[BASE] + size >= 1 << 32:
        rebuild(table, max(MIN_SLOTS, size // 4))


@opframe.jit(_nrt=False)
def best(table: Table, infinity: int) -> tuple[int, int]:
    """The highest count and the smallest key that has it. NaN has a count of 0."""
    best_count, best_key = -1, 0
    for entry in range(table.state[DISTINCT]):
        count, key = table.counts[entry], table.keys[entry]
        if count >= best_count:
            if infinity and key > infinity:
                count = 0
            if count > best_count or (count == best_count and key < best_key):
                best_count, best_key = count, key
    return best_count, best_key

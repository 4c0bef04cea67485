"""Sorting by ordered keys on the CPU, with NumPy's vectorised sort on every thread.

Functions take the bits of an array that is not empty and its `order`, as in keys.py.
"""

import itertools
from typing import Any

import numpy as np

from opframe import CPUContext
from opframe.half import load, store

from .. import simd
from ..keys import key_of
from ..loops import loop, subroutine

# Elements that take a thread long enough to be worth waking it.
GRAIN = 1 << 16
# Moving elements this many places each, on average, costs less than sorting them again.
MAX_MOVES = 4
# How many elements ahead a loop asks for what it will read or write at random.
AHEAD = 32
# Places in [0, 1), a golden ratio apart, so that no period in the data is in step with them.
SAMPLE = np.arange(2048) * 0.6180339887 % 1
IN_PLACE = np.empty(0, np.int64)


def key_range(ctx: CPUContext, x: np.ndarray, order: int) -> tuple[int, int]:
    """The smallest key and the largest."""
    lows, highs = zip(*ctx.parallel_for(extremes, len(x), x, order, grain=4 * GRAIN), strict=True)
    return min(lows), max(highs)


def sorted_keys(ctx: CPUContext, x: np.ndarray, order: int) -> np.ndarray:
    keys = ctx.empty(len(x), x.dtype).data
    ctx.parallel_for(gather_keys, len(x), x, order, IN_PLACE, keys, grain=GRAIN)
    sort(ctx, keys)
    return keys


def stable_order(ctx: CPUContext, x: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted keys and their positions. Equal keys keep their order.

    It sorts words that hold a key above its position. Of a key too long for that, the leading bits
    usually decide nearly all; if not, its digits are sorted one by one, lowest first.
    """
    n = len(x)
    low, high = key_range(ctx, x, order)
    bits, place_bits = (high - low).bit_length(), n.bit_length()
    digit_bits = 63 - place_bits
    keys = ctx.empty(n, x.dtype).data

    def by_digit(shift: int, earlier: np.ndarray) -> np.ndarray:
        words = ctx.empty(n, np.int64).data
        ctx.parallel_for(pack, n, x, order, earlier, low, shift, place_bits, words, grain=GRAIN)
        sort(ctx, words)
        ctx.parallel_for(unpack, n, words, place_bits, earlier, low, keys, grain=GRAIN)
        return words

    positions = by_digit(max(bits - digit_bits, 0), IN_PLACE)
    if bits <= digit_bits:
        return keys, positions
    ctx.parallel_for(gather_keys, n, x, order, positions, keys, grain=GRAIN)
    if not finish_by_insertion(keys, positions, MAX_MOVES * n):
        positions = IN_PLACE
        for shift in range(0, bits, digit_bits):
            positions = by_digit(shift, positions)
        ctx.parallel_for(gather_keys, n, x, order, positions, keys, grain=GRAIN)
    return keys, positions


def sort(ctx: CPUContext, keys: np.ndarray) -> None:
    """Sort integers in place: halve them until each thread has a piece."""
    if is_ascending(keys):
        return
    if keys.itemsize <= 2:
        keys.sort(kind="stable")  # A radix sort.
        return
    pieces = [keys]

    def halve(start: int, stop: int) -> list[np.ndarray]:
        return [half for piece in pieces[start:stop] for half in halves(piece)]

    def finish(start: int, stop: int) -> None:
        for piece in pieces[start:stop]:
            piece.sort()

    while len(pieces) < ctx.threads and 2 * GRAIN * len(pieces) <= len(keys):
        pieces = list(itertools.chain.from_iterable(ctx.parallel_for(halve, len(pieces))))
    ctx.parallel_for(finish, len(pieces))


def halves(keys: np.ndarray) -> list[np.ndarray]:
    """Split at the median of a sample's distinct keys, as copies of a key cost little to sort.

    NumPy's `partition` takes over ten times as long as usual where a frequent key is the least.
    """
    if not len(keys):
        return [keys, keys]
    sample = np.sort(keys[(SAMPLE * len(keys)).astype(np.int64)])
    distinct = sample[np.append(True, sample[1:] != sample[:-1])]
    middle = move_less_to_front(keys, distinct[len(distinct) // 2])
    return [keys[:middle], keys[middle:]]


@loop
def move_less_to_front(keys: np.ndarray, pivot: int) -> int:
    """Gives how many there are. Every key is swapped, so no branch depends on the data."""
    less = 0
    for i in range(len(keys)):
        key = load(keys, i)
        store(keys, i, load(keys, less))
        store(keys, less, key)
        less += key < pivot
    return less


@loop
def extremes(start: int, stop: int, x: np.ndarray, order: int) -> tuple[int, int]:
    low = high = key_of(np.int64(load(x, start)), order, simd.itemsize(x))
    for i in range(start, stop):
        key = key_of(np.int64(load(x, i)), order, simd.itemsize(x))
        low, high = min(low, key), max(high, key)
    return low, high


@subroutine
def key_at(x: np.ndarray, order: int, positions: np.ndarray, i: int) -> Any:
    if len(positions):
        simd.prefetch(x, load(positions, min(i + AHEAD, len(x) - 1)))
        i = load(positions, i)
    return key_of(np.int64(load(x, i)), order, simd.itemsize(x))


@loop
def gather_keys(
    start: int, stop: int, x: np.ndarray, order: int, positions: np.ndarray, keys: np.ndarray
) -> None:
    for i in range(start, stop):
        store(keys, i, key_at(x, order, positions, i))


@loop
def pack(
    start: int,
    stop: int,
    x: np.ndarray,
    order: int,
    positions: np.ndarray,
    low: int,
    shift: int,
    place_bits: int,
    words: np.ndarray,
) -> None:
    for i in range(start, stop):
        above_low = np.uint64(key_at(x, order, positions, i) - low)
        store(words, i, np.int64(above_low >> np.uint64(shift)) << place_bits & 2**63 - 1 | i)


@loop
def unpack(
    start: int,
    stop: int,
    words: np.ndarray,
    place_bits: int,
    positions: np.ndarray,
    low: int,
    keys: np.ndarray,
) -> None:
    """Leave positions in `words`. The `keys` are right if the words held all of them."""
    for i in range(start, stop):
        place = load(words, i) & (1 << place_bits) - 1
        store(keys, i, (load(words, i) >> place_bits) + low)
        store(words, i, load(positions, place) if len(positions) else place)


@loop
def is_ascending(keys: np.ndarray) -> bool:
    i = 1
    while i < len(keys) and load(keys, i - 1) <= load(keys, i):
        i += 1
    return i >= len(keys)


@loop
def finish_by_insertion(keys: np.ndarray, positions: np.ndarray, moves: int) -> bool:
    """Sort keys that are nearly in order, and say whether so many `moves` were enough."""
    for i in range(1, len(keys)):
        key = load(keys, i)
        if load(keys, i - 1) > key:
            position, place = positions[i], i
            while place and load(keys, place - 1) > key:
                store(keys, place, load(keys, place - 1))
                store(positions, place, load(positions, place - 1))
                place -= 1
            keys[place], positions[place] = key, position
            moves -= i - place
            if moves < 0:
                return False
    return True

"""The values at given ranks of a long row, which threads read once.

A sorted sample gives each rank a bracket of two keys that it almost surely lies between. The
threads count the keys below each bracket and at its ends, and collect those inside for the partial
sort. If a rank is missed, or the brackets would hold much of the row, NumPy sorts its keys.
"""

import bisect
import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opframe.half import load, store

from ... import simd
from ...keys import SIGNED, key_of
from ...loops import keep_small, loop
from .. import GREATEST, Ranks
from . import results
from .partial_sort import SEED, partial_sort
from .sharing import read_only
from .sides import Sides, count_values, ranks_of, rules_of
from .vectors import PADDING, key_dtype, write_keys

MAX_SAMPLE = 1 << 14
ELEMENTS_PER_SAMPLE = 64
# A bracket reaches this many standard deviations each way, and misses once in 15,000 times.
DEVIATIONS = 4
# Past this many, sorting is as quick.
MAX_BRACKETS = 16
# The collected keys, which are held twice, may take this share of the row's bytes.
MAX_COLLECTED_SHARE = 0.75
SCRATCH_PER_INPUT = 2
# Each bracket in turn reads this many keys from the L1 cache.
TILE = 1 << 11
# A thread hands over what it has collected when a buffer of this many keys is nearly full.
BUFFER = 1 << 15

InPieces = Callable[..., list[Any]]  # `parallel_for`, with a grain


def find_sides(
    in_pieces: InPieces, rows: np.ndarray, order: int, ranks: Ranks, sides: Sides
) -> None:
    for number, bits in enumerate(rows):
        brackets = draw_brackets(bits, order, ranks)
        found = brackets and sides_in(Narrowed(in_pieces, bits, order, brackets), order, ranks)
        found = found or sides_in(Sorted(in_pieces, bits, order), order, ranks)
        for array, values in zip(sides, found, strict=True):
            array[:, number] = values


def write_elements(
    in_pieces: InPieces,
    bits: np.ndarray,
    length: int,
    order: int,
    keys: np.ndarray,
    like: np.ndarray,
    first: int,
    out: np.ndarray,
    indices: np.ndarray,
) -> None:
    """`results.write_elements`, with a thread for each piece of the rows."""

    def search(start: int, stop: int) -> np.ndarray:
        values, found = np.empty(keys.shape, out.dtype), np.empty_like(keys)
        results.write_elements(start, stop, bits, length, order, keys, like, 0, values, found)
        return found

    found, rows = np.min(in_pieces(search, length), 0), np.arange(keys.shape[1])
    indices[:, first + rows], out[:, first + rows] = found, bits[rows * length + found]


def sides_in(row: "Narrowed | Sorted", order: int, ranks: Ranks) -> list[Any]:
    """A row's column of each array of `Sides`, or nothing if a rank was missed."""
    k, interpolation, nan = rules_of(ranks)
    count = count_values(len(row.bits), row.tops if order > SIGNED else 0, nan)
    if not count:
        return [top_key(row.bits), top_key(row.bits), math.nan]
    below, above, t = zip(*(ranks_of(q, count, k, interpolation) for q in ranks.q), strict=True)
    keys = row.keys_at(sorted({*below, *above}))
    return [[keys[r] for r in below], [keys[r] for r in above], t] if keys else []


def top_key(bits: np.ndarray) -> int:
    return (1 << 8 * bits.itemsize - 1) - 1


@functools.cache
def jitter() -> np.ndarray:
    """A random place in each stretch of a row, so that no period is in step with the sample."""
    return np.arange(MAX_SAMPLE) + np.random.default_rng(SEED).random(MAX_SAMPLE, np.float32)


def sample_positions(length: int) -> np.ndarray:
    size = min(MAX_SAMPLE, length // ELEMENTS_PER_SAMPLE)
    return (jitter()[:size] * (length / size)).astype(np.int64)


def draw_brackets(bits: np.ndarray, order: int, ranks: Ranks) -> list[list[int]]:
    """Ascending pairs of keys that do not overlap, or none if they would not be worth having."""
    drawn, top = bits.take(sample_positions(len(bits))), top_key(bits)
    write_narrow_keys(0, len(drawn), read_only(drawn), order, drawn)
    sample = np.sort(drawn.astype(key_dtype(bits.itemsize), copy=False))
    count = len(sample)
    if order > SIGNED and ranks.nan != GREATEST:
        count = int(sample.searchsorted(sample.dtype.type(top)))
    brackets: list[list[int]] = []
    for q in sorted(ranks.q) if ranks.k is None else [ranks.k / len(bits)]:
        reach = DEVIATIONS * (math.sqrt(count * q * (1 - q)) + 2)
        first, last = math.floor(q * count - reach), math.ceil(q * count + reach)
        low = int(sample[first]) if first >= 0 else ~top
        high = int(sample[last]) if last < count else top
        while brackets and low <= brackets[-1][1]:
            low, high = min(low, brackets[-1][0]), max(high, brackets.pop()[1])
        brackets.append([low, high])
    lows, highs = np.array(brackets, sample.dtype).T
    inside = np.maximum(sample.searchsorted(highs) - sample.searchsorted(lows, "right"), 0).sum()
    fits = inside * sample.itemsize <= MAX_COLLECTED_SHARE * drawn.nbytes
    return brackets if fits and len(brackets) <= MAX_BRACKETS else []


class Sorted:
    """All of a row's keys, in order. `tops` of them are the greatest there is."""

    def __init__(self, in_pieces: InPieces, bits: np.ndarray, order: int) -> None:
        self.bits, self.keys = bits, np.empty_like(bits)
        in_pieces(write_narrow_keys, len(bits), bits, order, self.keys)
        self.keys.sort(kind="stable" if bits.itemsize <= 2 else None)  # That is a radix sort.
        self.tops = len(bits) - int(self.keys.searchsorted(bits.dtype.type(top_key(bits))))

    def keys_at(self, ranks: list[int]) -> dict[int, int]:
        return dict(zip(ranks, self.keys[ranks].tolist(), strict=True))


class Narrowed:
    """The keys inside the brackets, and counts of the others."""

    def __init__(
        self, in_pieces: InPieces, bits: np.ndarray, order: int, brackets: list[list[int]]
    ) -> None:
        self.bits, self.brackets = bits, brackets
        ends = np.array(brackets, key_dtype(bits.itemsize)).reshape(-1)
        tallies, parts = zip(*in_pieces(collect, len(bits), bits, order, ends), strict=True)
        *self.counts, self.tops = np.sum(tallies, 0).tolist()
        self.keys = np.concatenate([*itertools.chain(*parts), np.empty(PADDING, ends.dtype)])

    def keys_at(self, ranks: list[int]) -> dict[int, int]:
        """Empty if one of them lies in no bracket."""
        # The ranks at which each bracket's low key, inside and high key begin, and where it ends.
        edges = np.reshape(self.counts, (-1, 4)).cumsum(1).ravel().tolist()
        found, places = {}, {}
        for rank in ranks:
            bracket, part = divmod(bisect.bisect(edges, rank), 4)
            if part == 0:
                return {}
            if part == 2:
                earlier = sum(self.counts[2 : 4 * bracket : 4])
                places[rank] = earlier + rank - edges[4 * bracket + 1]
            else:
                found[rank] = self.brackets[bracket][part // 2]
        spans = np.repeat(np.array(list(places.values()), np.int64), 2)
        sort_collected(self.keys, np.empty_like(self.keys), spans, SEED)
        return found | {rank: int(self.keys[place]) for rank, place in places.items()}


def collect(
    start: int, stop: int, bits: np.ndarray, order: int, ends: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    counts, parts = np.zeros(2 * len(ends) + 1, np.int64), []
    tile, buffer = (np.empty(size + PADDING, ends.dtype) for size in (TILE, BUFFER))
    while start < stop:
        start, size = narrow(bits, start, stop, order, ends, tile, counts, buffer)
        parts.append(buffer[:size].copy())
    return counts, parts


@loop
def narrow(
    bits: np.ndarray,
    start: int,
    stop: int,
    order: int,
    ends: np.ndarray,
    tile: np.ndarray,
    counts: np.ndarray,
    buffer: np.ndarray,
) -> tuple[int, int]:
    """Count each bracket's keys below it, at its low end, inside and at its high end, and last the
    NaNs. Gives the position reached, and how many keys from the insides are in `buffer`."""
    keep_small()
    lanes, zeros, size = simd.lanes(tile), simd.full(tile, 0), 0
    while start < stop and size + TILE <= BUFFER:
        count = min(TILE, stop - start)
        counts[-1] += write_keys(bits, start, start + count, order, tile)
        # This padding can only lengthen the last bracket past the end of the row.
        simd.store(tile, count, simd.full(tile, simd.greatest(tile)))
        for bracket in range(len(ends) // 2):
            low, high = load(ends, 2 * bracket), load(ends, 2 * bracket + 1)
            below, at_low, at_high, before = zeros, zeros, zeros, size
            for i in range(0, count, lanes):
                vector = simd.load(tile, i)
                below = below + simd.where(vector < low, 1, zeros)
                at_low = at_low + simd.where(vector == low, 1, zeros)
                at_high = at_high + simd.where(vector == high, 1, zeros)
                inside = simd.bitmask((vector > low) & (vector < high))
                size = simd.store_where(buffer, size, vector, inside)
            counts[4 * bracket] += simd.total(below)
            counts[4 * bracket + 1] += simd.total(at_low)
            counts[4 * bracket + 2] += size - before
            counts[4 * bracket + 3] += simd.total(at_high) * (low < high)
        start += count
    return start, size


@loop
def sort_collected(keys: np.ndarray, spare: np.ndarray, spans: np.ndarray, seed: int) -> None:
    partial_sort(keys, keys[:0], spare, len(keys) - PADDING, spans, seed)


@loop
def write_narrow_keys(
    start: int, stop: int, bits: np.ndarray, order: int, keys: np.ndarray
) -> None:
    for i in range(start, stop):
        store(keys, i, key_of(load(bits, i), order, simd.itemsize(bits)))

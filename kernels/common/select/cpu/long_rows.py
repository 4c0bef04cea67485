"""The values at given ranks of a long row, which threads read once.

A sorted sample gives each rank a bracket of two keys that it almost surely lies between. The
threads count the keys below each bracket and at its ends, and collect those inside for the partial
sort. If a rank is missed, or the brackets would hold much of the row, NumPy sorts its keys.
"""

import bisect
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

import opframe
from opframe.half import load, store

from ... import simd
from ...keys import SIGNED, key_of
from ...loops import keep_small, loop
from .. import GREATEST, Ranks
from .numbers import NO_RANK, between, count_values, ranks_of, value_of
from .partial_sort import SEED, partial_sort
from .sharing import for_rows, read_only
from .vectors import PADDING, find, key_dtype, write_keys

MAX_SAMPLE = 1 << 14
ELEMENTS_PER_SAMPLE = 128
# A bracket reaches this many standard deviations each way, and misses once in 15,000 times.
DEVIATIONS = 4
# Past these, sorting is as quick, or the collected keys would take too much memory.
MAX_BRACKETS = 16
MAX_COLLECTED_SHARE = 0.2
# Each bracket reads this many keys in turn from the L1 cache.
TILE = 1 << 11
# A thread hands over what it has collected when a buffer of this many keys is nearly full.
BUFFER = 1 << 15
# Elements that are worth a thread of their own.
MIN_PIECE = 1 << 17

# How many of a row's keys are NaN's, and the keys at ascending ranks or None if one was missed.
Lookup = tuple[int, Callable[[Sequence[int]], list[int] | None]]


def at_ranks(
    ctx: opframe.CPUContext,
    bits: np.ndarray,
    order: int,
    ranks: Ranks,
    out: opframe.Tensor,
    indices: opframe.Tensor | None,
    fractions: opframe.Tensor | None,
) -> None:
    outer, length, inner = bits.shape
    grain = max(MIN_PIECE, length // -(-ctx.threads // (outer * inner)))

    def column(tensor: opframe.Tensor, number: int) -> np.ndarray:
        return tensor.data.reshape(len(ranks.q), -1)[:, number]

    def select(first: int, batch: np.ndarray) -> None:
        for number, elements in enumerate(batch, first):
            row = Row(ctx, elements, order, grain)
            found = row.sides(ranks)
            if indices is None:
                column(out, number)[:] = [row.number(*f, ranks) for f in found] or math.nan
                continue
            found = found or [(row.top, row.top, 0.0)]
            positions = [row.first_position(key) for key, _, _ in found]
            column(indices, number)[:] = positions
            column(out, number).view(bits.dtype)[:] = elements[positions]
            if fractions is not None:
                column(fractions, number)[:] = [t for _, _, t in found]

    for_rows(ctx, bits, select, length * bits.itemsize)


@functools.cache
def jitter() -> np.ndarray:
    """For each stretch of a row, how far into it the sample is taken. No period is in step."""
    return np.arange(MAX_SAMPLE) + np.random.default_rng(SEED).random(MAX_SAMPLE) * (1 - 2**-20)


def sample_positions(length: int) -> np.ndarray:
    size = min(MAX_SAMPLE, length // ELEMENTS_PER_SAMPLE)
    return (jitter()[:size] * (length / size)).astype(np.int64)


class Row:
    def __init__(self, ctx: opframe.CPUContext, bits: np.ndarray, order: int, grain: int) -> None:
        self.bits, self.order = bits, order
        self.top = (1 << 8 * bits.itemsize - 1) - 1
        self.dtype = key_dtype(bits.itemsize)
        self.in_pieces = lambda fn, *args: ctx.parallel_for(fn, len(bits), *args, grain=grain)

    def sides(self, ranks: Ranks) -> list[tuple[int, int, float]]:
        """For each q, the keys that its result lies between and its fraction. None if void."""
        k = NO_RANK if ranks.k is None else ranks.k
        for method in (self.by_sample, self.by_sort):
            if not (lookup := method(ranks)):
                continue
            tops, keys_at = lookup
            count = count_values(len(self.bits), tops * (self.order > SIGNED), ranks.nan)
            if not count:
                return []
            found = [ranks_of(q, count, k, ranks.interpolation) for q in ranks.q]
            wanted = sorted({rank for below, above, _ in found for rank in (below, above)})
            if keys := keys_at(wanted):
                key = dict(zip(wanted, keys, strict=True))
                return [(key[below], key[above], t) for below, above, t in found]
        raise AssertionError("a sort misses no rank")

    def number(self, a: int, b: int, t: float, ranks: Ranks) -> float:
        values = (value_of(key, self.order, self.bits.itemsize) for key in (a, b))
        return between(*values, t, ranks.interpolation)

    def first_position(self, key: int) -> int:
        like = np.empty(0, self.dtype)
        return min(self.in_pieces(find_in_piece, self.bits, self.order, key, like))

    def by_sort(self, ranks: Ranks) -> Lookup:
        keys = np.empty_like(self.bits)
        self.in_pieces(write_narrow_keys, self.bits, self.order, keys)
        keys.sort(kind="stable" if keys.itemsize <= 2 else None)  # That is a radix sort.
        tops = len(keys) - int(keys.searchsorted(keys.dtype.type(self.top)))
        return tops, lambda wanted: keys[wanted].tolist()

    def brackets(self, ranks: Ranks) -> list[list[int]] | None:
        """Ascending, and with no key in two of them."""
        drawn = self.bits[sample_positions(len(self.bits))]
        size = len(drawn)
        write_narrow_keys(0, size, read_only(drawn), self.order, drawn)
        sample = np.sort(drawn.astype(self.dtype))
        count = size
        if self.order > SIGNED and ranks.nan != GREATEST:
            count = int(sample.searchsorted(self.dtype.type(self.top)))
        found: list[list[int]] = []
        for q in sorted(ranks.q) if ranks.k is None else [ranks.k / len(self.bits)]:
            reach = DEVIATIONS * (math.sqrt(count * q * (1 - q)) + 2)
            first, last = math.floor(q * count - reach), math.ceil(q * count + reach)
            low = int(sample[first]) if first >= 0 else ~self.top
            high = int(sample[last]) if last < count else self.top
            while found and low <= found[-1][1]:
                low, high = min(low, found[-1][0]), max(high, found.pop()[1])
            found.append([low, high])
        lows, highs = np.array(found, self.dtype).T
        inside = (sample.searchsorted(highs) - sample.searchsorted(lows, "right")).clip(0).sum()
        return (
            found if len(found) <= MAX_BRACKETS and inside <= MAX_COLLECTED_SHARE * size else None
        )

    def by_sample(self, ranks: Ranks) -> Lookup | None:
        if not (brackets := self.brackets(ranks)):
            return None
        ends = [key for bracket in brackets for key in bracket]
        pieces = self.in_pieces(self.collect, np.array(ends, self.dtype))
        *counts, tops = sum(counts for counts, _ in pieces).tolist()
        parts = [part for _, collected in pieces for part in collected]
        keys = np.concatenate([*parts, np.empty(PADDING, self.dtype)])
        del pieces, parts
        # For each bracket, the ranks at which its low key, its inside and its high key begin, and
        # at which it ends.
        edges: list[int] = []
        for below, at_low, inside, at_high in zip(*[iter(counts)] * 4, strict=True):
            edges += [
                below,
                below + at_low,
                below + at_low + inside,
                below + at_low + inside + at_high,
            ]

        def keys_at(wanted: Sequence[int]) -> list[int] | None:
            found, places = {}, {}
            for rank in wanted:
                bracket, part = divmod(bisect.bisect(edges, rank), 4)
                if part == 0:
                    return None
                if part == 2:
                    places[rank] = sum(counts[2 : 4 * bracket : 4]) + rank - edges[4 * bracket + 1]
                else:
                    found[rank] = brackets[bracket][part // 2]
            if places:
                spans = np.repeat(list(places.values()), 2)
                sort_collected(keys, np.empty_like(keys), spans, SEED)
            return [found[rank] if rank in found else int(keys[places[rank]]) for rank in wanted]

        return tops, keys_at

    def collect(
        self, start: int, stop: int, ends: np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        counts, parts = np.zeros(2 * len(ends) + 1, np.int64), []
        tile, buffer = (np.empty(size + PADDING, self.dtype) for size in (TILE, BUFFER))
        while start < stop:
            start, size = narrow(self.bits, start, stop, self.order, ends, tile, counts, buffer)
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
        # No bracket has the greatest key below it or inside, so it pads the last vector.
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
def find_in_piece(
    start: int, stop: int, bits: np.ndarray, order: int, key: int, like: np.ndarray
) -> int:
    at = find(bits, start, stop, order, key, like)
    return at if at < stop else len(bits)


@loop
def write_narrow_keys(
    start: int, stop: int, bits: np.ndarray, order: int, keys: np.ndarray
) -> None:
    for i in range(start, stop):
        store(keys, i, key_of(load(bits, i), order, simd.itemsize(bits)))

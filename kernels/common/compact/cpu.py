"""Scan and compact on the CPU.

One pass leaves a bit for each element and counts the bits of each chunk. In the next, each chunk
lists its marked elements and writes its own part of the output.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

import opframe
from opframe import half
from opframe.half import load, store

from .. import simd
from ..keys import as_bits
from ..layout import contiguous_axes
from ..loops import count_ones, loop, subroutine, trailing_zeros

# The list of a chunk's marked elements stays in the first-level cache.
CHUNK = 2048
CHUNK_WORDS = CHUNK // 64
# Room for that list, past whose end `list_marked` writes a little.
LIST_SIZE = CHUNK + 8
# Reading or writing fewer bytes takes less time than waking a thread.
MIN_BYTES_PER_THREAD = 1 << 19


class Marks(NamedTuple):
    """A bit for each of n elements. `starts` has the marks before each chunk, and then `total`."""

    n: int
    words: np.ndarray
    starts: np.ndarray
    total: int


def mark(ctx: opframe.CPUContext, fn: Any, n: int, itemsize: int, *args: Any) -> Marks:
    """`fn(start, stop, words, counts, n, *args)` sets the words and counts of those chunks."""
    chunks = -(-n // CHUNK)
    words, starts = np.empty(chunks * CHUNK_WORDS, np.int64), np.zeros(chunks + 1, np.int64)
    grain = MIN_BYTES_PER_THREAD // (CHUNK * itemsize)
    ctx.parallel_for(fn, chunks, words, starts, n, *args, grain=grain)
    return Marks(n, words, starts, sum_counts(starts))


def mark_nonzero(
    ctx: opframe.CPUContext, x: np.ndarray, shape: tuple[int, ...] | None = None
) -> Marks:
    """Mark what is not zero. Given a `shape`, `x` is bool, and is broadcast to it."""
    flat = as_bits((x != 0 if x.dtype.kind == "c" else x).reshape(-1))
    if shape is not None and (n := math.prod(shape)) != x.size:
        return mark(ctx, mark_broadcast, n, 1, flat, axes_of(x.shape, shape))
    nonzero = -1 if x.dtype.kind in "biuc" else 2 ** (8 * x.itemsize - 1) - 1
    return mark(ctx, mark_bits, x.size, flat.itemsize, flat, nonzero)


def mark_changes(ctx: opframe.CPUContext, x: np.ndarray) -> Marks:
    """Mark the first element of each run of equal ones. A NaN is a run of its own."""
    return mark(ctx, mark_neighbours, x.size, x.itemsize, comparable(x))


def comparable(x: np.ndarray) -> np.ndarray:
    """Flat, for a loop that tests for equality: one serves all integers of a width."""
    return as_bits(x.reshape(-1)) if x.dtype.kind in "biu" else half.view(x.reshape(-1))


def write_runs(
    ctx: opframe.CPUContext,
    marks: Marks,
    x: opframe.Tensor | None,
    firsts: opframe.Tensor,
    index: opframe.Tensor | None,
    counts: opframe.Tensor | None,
) -> None:
    """Where marks start runs: each run's first element, each element's run and each run's length.

    With no `x`, `firsts` is int64 and gets positions. `index` and `counts` share a dtype.
    """
    numbered = counts if index is None else index
    absent = np.empty(0, np.int64 if numbered is None else numbered.dtype)
    extras = (absent if tensor is None else tensor.data for tensor in (index, counts))
    values = np.empty(0, np.int64) if x is None else as_bits(x.data.reshape(-1))
    arguments = marks.n, values, as_bits(firsts.data.reshape(-1)), *extras
    itemsize = 2 * firsts.dtype.itemsize + (0 if counts is None else absent.itemsize)
    each = 0 if index is None else absent.itemsize
    for_chunks(ctx, write_chunks_runs, marks, itemsize, *arguments, each=each)


def for_chunks(
    ctx: opframe.CPUContext, fn: Any, marks: Marks, itemsize: int, *args: Any, each: int = 0
) -> None:
    """Calls `fn(start, stop, words, starts, *args)` on ranges of chunks that cost about the same.

    A marked element costs `itemsize` bytes, and every element `each` and a little more.
    """
    chunks, per_chunk = len(marks.starts) - 1, CHUNK * each + CHUNK // 4
    cost = marks.total * itemsize + chunks * per_chunk
    parts = 1 if cost < 2 * MIN_BYTES_PER_THREAD else min(ctx.threads, cost // MIN_BYTES_PER_THREAD)
    if parts == 1:
        fn(0, chunks, marks.words, marks.starts, *args)
        return
    costs = marks.starts * itemsize + np.arange(chunks + 1) * per_chunk
    bounds = costs.searchsorted(np.arange(parts + 1) * costs[-1] // parts).tolist()

    def run(first: int, last: int) -> None:
        fn(bounds[first], bounds[last], marks.words, marks.starts, *args)

    ctx.parallel_for(run, parts)


@functools.lru_cache(maxsize=256)
def axes_of(shape: tuple[int, ...], whole: tuple[int, ...]) -> np.ndarray:
    """`contiguous_axes`, for a loop."""
    return np.array(contiguous_axes(shape, whole), np.int64)


@loop
def sum_counts(counts: np.ndarray) -> int:
    total = 0
    for chunk in range(len(counts)):
        counts[chunk], total = total, total + counts[chunk]
    return total


@subroutine
def nonzero_words(x: np.ndarray, begin: int, size: int, nonzero: int, words: np.ndarray) -> int:
    """Sets a chunk's `words` from x[begin : begin + size], and counts their bits."""
    count = 0
    for w in range(CHUNK_WORDS):
        word, first = 0, begin + 64 * w
        if 64 * w + 64 <= size:
            for k in range(0, 64, simd.lanes(x)):
                word |= simd.bitmask(simd.load(x, first + k) & nonzero != 0) << k
        else:
            for k in range(size - 64 * w):
                word |= (load(x, first + k) & nonzero != 0) << k
        store(words, w, word)
        count += count_ones(word)
    return count


@loop
def mark_bits(
    start: int,
    stop: int,
    words: np.ndarray,
    counts: np.ndarray,
    n: int,
    x: np.ndarray,
    nonzero: int,
) -> None:
    for chunk in range(start, stop):
        begin, own = chunk * CHUNK, words[chunk * CHUNK_WORDS :]
        counts[chunk] = nonzero_words(x, begin, min(CHUNK, n - begin), nonzero, own)


@loop
def mark_broadcast(
    start: int,
    stop: int,
    words: np.ndarray,
    counts: np.ndarray,
    n: int,
    x: np.ndarray,
    axes: np.ndarray,
) -> None:
    """Copies each chunk together, a row at a time."""
    flags, width = simd.scratch(x, CHUNK), axes[0, 0]
    for chunk in range(start, stop):
        size, done = min(CHUNK, n - chunk * CHUNK), 0
        row, column = divmod(chunk * CHUNK, width)
        while done < size:
            offset, rest = 0, row
            for axis in range(1, len(axes)):
                above = quotient(rest, 1 / axes[axis, 0])
                offset += (rest - above * axes[axis, 0]) * axes[axis, 1]
                rest = above
            run = min(width - column, size - done)
            if axes[0, 1]:
                for k in range(run):
                    store(flags, done + k, load(x, offset + column + k))
            else:
                flag = load(x, offset)
                for k in range(run):
                    store(flags, done + k, flag)
            row, column, done = row + 1, 0, done + run
        counts[chunk] = nonzero_words(flags, 0, size, -1, words[chunk * CHUNK_WORDS :])


@loop
def mark_neighbours(
    start: int, stop: int, words: np.ndarray, counts: np.ndarray, n: int, x: np.ndarray
) -> None:
    for w in range(start * CHUNK_WORDS, stop * CHUNK_WORDS):
        word, first = 0, 64 * w
        if 0 < first <= n - 64:
            for k in range(0, 64, simd.lanes(x)):
                word |= simd.bitmask(simd.load(x, first + k) != simd.load(x, first + k - 1)) << k
        else:
            for i in range(first, min(first + 64, n)):
                word |= (i == 0 or load(x, i) != load(x, i - 1)) << i - first
        store(words, w, word)
        counts[w // CHUNK_WORDS] += count_ones(word)


@subroutine
def quotient(position: int, inverse: float) -> int:
    """A position below 2^50 over a length, of which this takes the inverse. It vectorises."""
    return np.int64((position + 0.5) * inverse)  # type: ignore[return-value]


@subroutine
def list_marked(words: np.ndarray, chunk: int, places: np.ndarray) -> int:
    """Lists the positions of a chunk's marks, and returns how many there are."""
    found = 0
    for w in range(chunk * CHUNK_WORDS, (chunk + 1) * CHUNK_WORDS):
        word = load(words, w)
        end = found + count_ones(word)
        if end - found > 9:
            for k in range(0, 64, simd.lanes(places)):
                positions = simd.lane_numbers(places) + (64 * w + k)
                found = simd.store_where(places, found, positions, word >> k)
            continue
        # It lists one or nine, however few there are: a branch for each would be mispredicted.
        store(places, found, 64 * w + trailing_zeros(word))
        if end - found > 1:
            for k in range(1, 9):
                word &= word - 1
                store(places, found + k, 64 * w + trailing_zeros(word))
        found = end
    return found


@subroutine
def to_offsets(places: np.ndarray, count: int, axes: np.ndarray, spare: np.ndarray) -> None:
    """Turns positions in a broadcast array into offsets in the array itself."""
    if len(axes) == 1 and axes[0, 1] == 1:
        return
    for k in range(count):
        store(spare, k, load(places, k))
        store(places, k, 0)
    for axis in range(len(axes)):
        length, stride, inverse = axes[axis, 0], axes[axis, 1], 1 / axes[axis, 0]
        for k in range(count):
            above = quotient(load(spare, k), inverse)
            store(places, k, load(places, k) + (load(spare, k) - above * length) * stride)
            store(spare, k, above)


@subroutine
def next_marked(words: np.ndarray, starts: np.ndarray, chunk: int, n: int) -> int:
    """The first marked element after a chunk, or n. A bisection skips the chunks that have none."""
    low, high = chunk + 1, len(starts) - 1
    if starts[low] == starts[high]:
        return n
    if starts[low + 1] > starts[low]:
        high = low + 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if starts[middle] > starts[low] else (middle, high)
    w = low * CHUNK_WORDS
    while not load(words, w):
        w += 1
    return 64 * w + trailing_zeros(load(words, w))


@loop
def write_chunks_runs(
    start: int,
    stop: int,
    words: np.ndarray,
    starts: np.ndarray,
    n: int,
    x: np.ndarray,
    firsts: np.ndarray,
    index: np.ndarray,
    counts: np.ndarray,
) -> None:
    places = simd.scratch(starts, LIST_SIZE)
    for chunk in range(start, stop):
        first, count, begin = starts[chunk], starts[chunk + 1] - starts[chunk], chunk * CHUNK
        if count:
            list_marked(words, chunk, places)
        if not len(x):
            for k in range(count):
                store(firsts, first + k, load(places, k))
        elif count == CHUNK:
            for k in range(CHUNK):
                store(firsts, first + k, load(x, begin + k))
        else:
            for k in range(count):
                store(firsts, first + k, load(x, load(places, k)))
        if len(counts) and count:
            store(places, count, next_marked(words, starts, chunk, n))
            for k in range(count):
                store(counts, first + k, load(places, k + 1) - load(places, k))
        if len(index):
            run = first - 1
            for base in range(begin, min(begin + CHUNK, n), 64):
                word = load(words, base >> 6)
                for k in range(min(64, n - base)):
                    store(index, base + k, run + count_ones(word << 63 - k))
                run += count_ones(word)

"""Reduce the rows that share a sorted id, on the CPU. Each segment is added up in order."""

import functools
from typing import Any

import numpy as np

import opframe
from opframe import half
from opframe.half import load, store

from ..dtypes import REALS
from ..loops import loop, subroutine
from ..simd import VECTOR_BYTES, itemsize, prefetch
from ..uneven import parallel_pieces
from .cpu_routes import flat_ids, flat_values
from .pools import MAX, MEAN, MIN, SUM, read_as, widened

# Elements that take a thread long enough to be worth waking it.
GRAIN = 1 << 16
# The sums of this many columns stay in the first-level cache.
COLUMNS = 2048
# A bisection misses the cache for about as long as a walk over this many ids takes.
MAX_WALKED_ROWS = 2048
# Rows that are read out of order are asked for this early. Past so many columns, the CPU has seen
# the pattern and fetches the rest itself.
ROWS_AHEAD, FETCHED_COLUMNS = 8, 256
# Such rows are added four at a time if they are this wide, which needs no asking.
MIN_BUNDLED_WIDTH = 256


def reduce_segments(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    ids: opframe.Tensor | None,
    out: opframe.Tensor,
    shape: tuple[int, int, int],
    segments: int,
    pool: int,
) -> None:
    """Reduce `x`, of `shape` (outer, length, width), into `out`, (outer, segments, width).

    Row j goes to segment `ids[j]`, or 0 with no ids. A segment with no rows is not written.
    The ids are sorted and in range.
    """
    if x.size:
        reduce_sorted(ctx, x, None if ids is None else flat_ids(ids), out, shape, segments, pool)


def reduce_sorted(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    ids: np.ndarray | None,
    out: opframe.Tensor,
    shape: tuple[int, int, int],
    segments: int,
    pool: int,
    order: np.ndarray | None = None,
    base: opframe.Tensor | None = None,
    alpha: Any = None,
) -> None:
    """With an `order`, it is row `order[j]` that has `ids[j]`, and some rows may be left out.

    Sums then have their terms scaled by `alpha`, and start from `base` if there is one.
    """
    outer, length, width = shape
    wide = kept_in(x.dtype, pool, order is None)
    arrays = (
        flat_values(x, pool),
        ids,
        order,
        base and flat_values(base, pool),
        flat_values(out, pool),
    )
    arguments = *arrays, alpha, length, segments, width, pool

    def reduce_share(start: int, stop: int, pieces: np.ndarray) -> None:
        sums = aligned_empty(2 * min(width, COLUMNS), wide)
        reduce_pieces(start, stop, pieces, sums, *arguments)

    rows = length if ids is None else len(ids)
    parallel_pieces(ctx, reduce_share, outer * rows, grain=-(-GRAIN // width))


@functools.cache
def kept_in(dtype: np.dtype, pool: int, in_order: bool) -> np.dtype:
    """Narrow extremes fill a vector better, which is worth a compile for the common cases only."""
    if pool > MEAN and in_order and dtype in REALS:
        return half.accumulator(dtype)
    return np.dtype(widened(read_as(dtype, pool)))


def aligned_empty(size: int, dtype: Any) -> np.ndarray:
    """A vector that spans two cache lines is slow to store and to load again."""
    room = np.empty(size + VECTOR_BYTES, dtype)
    return room[-room.ctypes.data % VECTOR_BYTES // room.itemsize :]


@subroutine
def rows_up_to(ids: np.ndarray, last_id: int, low: int) -> int:
    """How many rows have an id of at most `last_id`, given that the first `low` do.

    It walks, and then bisects: else every thread would read a long segment to find its end.
    """
    high = len(ids)
    walked = min(low + MAX_WALKED_ROWS, high)
    while low < walked:
        if load(ids, low) > last_id:
            return low
        low += 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if load(ids, middle) <= last_id else (low, middle)
    return low


@subroutine
def extreme(pool: int, so_far: Any, later: Any) -> Any:
    """The greater or the lesser of two values. A NaN wins."""
    wins = ((pool == MAX) & (later > so_far)) | ((pool == MIN) & (later < so_far))
    return later if wins | (later != later) else so_far


@subroutine
def mean(total: Any, count: int) -> Any:
    if isinstance(total, float):
        return total / count
    divisor = type(total)(count)
    return total // divisor + type(total)(total < 0 and total % divisor != 0)  # toward zero


@subroutine
def scaled(value: Any, alpha: Any) -> Any:
    return value if alpha is None else value * alpha


@subroutine
def row_at(order: Any, place: int) -> int:
    return place if order is None else load(order, place)


@subroutine
def fetch_row(x: np.ndarray, first: int, columns: int) -> None:
    """The row need not start a cache line."""
    columns = min(columns, FETCHED_COLUMNS)
    for k in range(first, first + columns, VECTOR_BYTES // itemsize(x)):
        prefetch(x, k)
    prefetch(x, first + columns - 1)


@subroutine
def add_four(
    sums: np.ndarray,
    columns: int,
    x: np.ndarray,
    offset: int,
    width: int,
    order: Any,
    place: int,
    alpha: Any,
) -> None:
    """Add four rows, in order, with one load and one store of each sum."""
    a, b = offset + row_at(order, place) * width, offset + row_at(order, place + 1) * width
    c, d = offset + row_at(order, place + 2) * width, offset + row_at(order, place + 3) * width
    wide = sums.dtype.type
    for k in range(columns):
        total = load(sums, k) + scaled(wide(load(x, a + k)), alpha)
        total = total + scaled(wide(load(x, b + k)), alpha) + scaled(wide(load(x, c + k)), alpha)
        store(sums, k, total + scaled(wide(load(x, d + k)), alpha))


@subroutine
def start_of(base: Any, at: int) -> Any:
    return 0 if base is None else load(base, at)


@subroutine
def finish(out: np.ndarray, at: int, total: Any, count: int, pool: int) -> None:
    store(out, at, mean(total, count) if pool == MEAN else total)


@loop
def reduce_pieces(
    start: int,
    stop: int,
    pieces: np.ndarray,
    sums: np.ndarray,
    x: np.ndarray,
    ids: np.ndarray | None,
    order: np.ndarray | None,
    base: np.ndarray | None,
    out: np.ndarray,
    alpha: Any,
    length: int,
    segments: int,
    width: int,
    pool: int,
) -> None:
    """Reduce the segments whose first row is in one of the pieces, to their ends."""
    wide, pool = sums.dtype.type, pool if base is None else SUM  # A constant compiles faster.
    adds = pool <= MEAN
    rows = length if ids is None else len(ids)
    for piece in range(start, stop):
        low, high = pieces[piece, 0], pieces[piece, 1]
        outer, end = low // rows, low % rows
        if end:
            end = rows if ids is None else rows_up_to(ids, load(ids, end - 1), end)
        while outer * rows + end < high:
            if end == rows:
                outer, end = outer + 1, 0
            begin, slab = end, outer * length * width
            end = rows if ids is None else rows_up_to(ids, load(ids, begin), begin + 1)
            first = slab + row_at(order, begin) * width
            target = (outer * segments + (0 if ids is None else load(ids, begin))) * width
            if width == 1:
                total = wide(start_of(base, target)) if adds else wide(load(x, first))
                for place in range(begin, end):
                    value = wide(load(x, slab + row_at(order, place)))
                    total = total + scaled(value, alpha) if adds else extreme(pool, total, value)
                finish(out, target, total, end - begin, pool)
                continue
            for left in range(0, width, COLUMNS):
                columns, at = min(COLUMNS, width - left), 0
                for k in range(columns):
                    value = load(x, first + left + k)
                    sums[k] = wide(start_of(base, target + left + k)) if adds else wide(value)
                rest = begin
                if order is not None:
                    while adds and width >= MIN_BUNDLED_WIDTH and rest + 4 <= end:
                        add_four(sums, columns, x, slab + left, width, order, rest, alpha)
                        rest += 4
                for place in range(rest, end):
                    source = slab + row_at(order, place) * width + left
                    if order is not None:
                        later = slab + load(order, min(place + ROWS_AHEAD, rows - 1)) * width + left
                        fetch_row(x, later, columns)
                    if adds:
                        for k in range(columns):
                            sums[k] += scaled(wide(load(x, source + k)), alpha)
                    else:
                        # The halves of `sums` take turns. In place, LLVM would write only the
                        # winners, with masked stores, which are very slow on AMD.
                        before, at = at, columns - at
                        for k in range(columns):
                            value = wide(load(x, source + k))
                            store(sums, at + k, extreme(pool, load(sums, before + k), value))
                for k in range(columns):
                    finish(out, target + left + k, load(sums, at + k), end - begin, pool)

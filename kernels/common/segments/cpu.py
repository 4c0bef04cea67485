"""Reduce the rows that share a sorted id, on the CPU. Each segment is added up in order."""

from typing import Any

import numpy as np

import opframe
from opframe import half
from opframe.half import load, store

from ..loops import loop, subroutine
from ..simd import VECTOR_BYTES
from ..uneven import parallel_pieces
from .pools import MAX, MEAN, MIN

# Elements that take a thread long enough to be worth waking it.
GRAIN = 1 << 16
# The sums of this many columns stay in the first-level cache.
COLUMNS = 2048
# A bisection misses the cache for about as long as a walk over this many ids takes.
MAX_WALKED_ROWS = 2048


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
    if not x.size:
        return
    outer, length, width = shape
    rows, target = half.view(x.data.reshape(-1)), half.view(out.data.reshape(-1))
    keys = None if ids is None else ids.data.reshape(-1)
    wide = np.int64 if x.dtype.kind == "i" else np.float64

    def reduce_share(start: int, stop: int, pieces: np.ndarray) -> None:
        dtype = wide if pool <= MEAN else half.accumulator(x.dtype)
        room = np.empty(2 * min(width, COLUMNS) + VECTOR_BYTES, dtype)
        # A vector that spans two cache lines is slow to store and to load again.
        sums = room[-room.ctypes.data % VECTOR_BYTES // room.itemsize :]
        reduce_pieces(start, stop, pieces, rows, keys, target, sums, length, segments, width, pool)

    parallel_pieces(ctx, reduce_share, outer * length, grain=-(-GRAIN // width))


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
    return total // count + (total < 0 and total % count != 0)  # toward zero


@loop
def reduce_pieces(
    start: int,
    stop: int,
    pieces: np.ndarray,
    x: np.ndarray,
    ids: np.ndarray | None,
    out: np.ndarray,
    sums: np.ndarray,
    length: int,
    segments: int,
    width: int,
    pool: int,
) -> None:
    """Reduce the segments whose first row is in one of the pieces, to their ends."""
    wide, adds = sums.dtype.type, pool <= MEAN
    for piece in range(start, stop):
        low, high = pieces[piece, 0], pieces[piece, 1]
        outer, row = low // length, low % length
        if row:
            row = length if ids is None else rows_up_to(ids, load(ids, row - 1), row)
        while outer * length + row < high:
            if row == length:
                outer, row = outer + 1, 0
            end = length if ids is None else rows_up_to(ids, load(ids, row), row + 1)
            first, count = (outer * length + row) * width, end - row
            target = (outer * segments + (0 if ids is None else load(ids, row))) * width
            row = end
            if width == 1:
                total = wide(0 if adds else load(x, first))
                for source in range(first, first + count):
                    value = wide(load(x, source))
                    total = total + value if adds else extreme(pool, total, value)
                store(out, target, mean(total, count) if pool == MEAN else total)
                continue
            for left in range(0, width, COLUMNS):
                columns, at = min(COLUMNS, width - left), 0
                for k in range(columns):
                    sums[k] = wide(0 if adds else load(x, first + left + k))
                for source in range(first + left, first + count * width, width):
                    if adds:
                        for k in range(columns):
                            sums[k] += load(x, source + k)
                    else:
                        # The halves of `sums` take turns. In place, LLVM would write only the
                        # winners, with masked stores, which are very slow on AMD.
                        before, at = at, columns - at
                        for k in range(columns):
                            value = wide(load(x, source + k))
                            store(sums, at + k, extreme(pool, load(sums, before + k), value))
                for k in range(columns):
                    total = load(sums, at + k)
                    store(out, target + left + k, mean(total, count) if pool == MEAN else total)

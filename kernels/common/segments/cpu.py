"""Reduce the rows that share a sorted id, on the CPU. Each segment is added up in order."""

from typing import Any

import numpy as np

import opframe

from .. import half
from ..half import load, store
from .pools import MAX, MEAN, MIN

# Elements that take a thread long enough to be worth waking it.
GRAIN = 1 << 16
# The sums of this many columns stay in the first-level cache.
COLUMNS = 2048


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
    if x.dtype.kind == "i":
        identity: float = {MAX: -(2**63), MIN: 2**63 - 1}.get(pool, 0)
    else:
        identity = {MAX: -np.inf, MIN: np.inf}.get(pool, 0.0)
    ctx.parallel_for(
        reduce_rows,
        outer * length,
        half.view(x.data.reshape(-1)),
        None if ids is None else ids.data.reshape(-1),
        half.view(out.data.reshape(-1)),
        (length, segments, width),
        pool,
        identity,
        grain=-(-GRAIN // width),
    )


@opframe.jit
def segment_end(ids: np.ndarray | None, row: int, length: int) -> int:
    """The row after the last of the segment that holds `row`."""
    if ids is None:
        return length
    end = row + 1
    while end < length and load(ids, end) == load(ids, row):
        end += 1
    return end


@opframe.jit
def combine(pool: int, so_far: Any, later: Any) -> Any:
    if pool == MAX:
        return later if (later > so_far) | (later != later) else so_far
    if pool == MIN:
        return later if (later < so_far) | (later != later) else so_far
    return so_far + later


@opframe.jit
def mean(total: Any, count: int) -> Any:
    if isinstance(total, float):
        return total / count
    return total // count + (total < 0 and total % count != 0)  # toward zero


@opframe.jit
def reduce_rows(
    start: int,
    stop: int,
    x: np.ndarray,
    ids: np.ndarray | None,
    out: np.ndarray,
    sizes: tuple[int, int, int],
    pool: int,
    identity: Any,
) -> None:
    """Reduce the segments whose first row is in [start, stop), to their ends."""
    length, segments, width = sizes
    sums = np.empty(min(width, COLUMNS), type(identity))
    outer, row = divmod(start, length)
    if row:
        row = segment_end(ids, row - 1, length)
    while outer * length + row < stop:
        if row == length:
            outer, row = outer + 1, 0
        end = segment_end(ids, row, length)
        first, count = outer * length + row, end - row
        target = outer * segments + (0 if ids is None else load(ids, row))
        row = end
        if width == 1:
            total = identity
            for source in range(first, first + count):
                total = combine(pool, total, load(x, source))
            store(out, target, mean(total, count) if pool == MEAN else total)
            continue
        for left in range(0, width, COLUMNS):
            columns = min(COLUMNS, width - left)
            sums.fill(identity)
            for source in range(first, first + count):
                for k in range(columns):
                    sums[k] = combine(pool, sums[k], load(x, source * width + left + k))
            for k in range(columns):
                total = mean(sums[k], count) if pool == MEAN else sums[k]
                store(out, target * width + left + k, total)

"""The steps of segment_pool on the CPU. There is at least one id."""

import numpy as np

import opframe
from opframe import Tensor
from opframe.half import load

from ..common.loops import loop
from ..common.segments.cpu import reduce_sorted, rows_up_to
from ..common.segments.cpu_routes import flat_ids
from .meta import MISPLACED, UNSORTED

# Ids that take a thread long enough to be worth waking it.
GRAIN = 1 << 18


def pool_sorted(
    ctx: opframe.CPUContext, x: Tensor, segment_ids: Tensor, pool: int, segments: int | None
) -> Tensor:
    ids = flat_ids(segment_ids)
    good = check_sorted(ctx, ids, segment_ids.dtype, segments)
    if segments is None:
        segments = max(int(ids[-1]) + 1, 0)
    out = ctx.output(shape=(segments, *x.shape[1:]), zero=True)
    if good and x.size:
        reduce_sorted(ctx, x, ids, out, (1, ids.size, x.size // ids.size), segments, pool)
    return out


def measure_sorted(
    ctx: opframe.CPUContext, segment_ids: Tensor, segments: int, counted: bool
) -> Tensor | None:
    """Check that the ids ascend within the segments and, if `counted`, give each one's rows."""
    ids = flat_ids(segment_ids)
    if not check_sorted(ctx, ids, segment_ids.dtype, segments) or not counted:
        return None
    counts = ctx.zeros(segments, "int64")
    ctx.parallel_for(measure_runs, ids.size, ids, counts.data, grain=GRAIN)
    return counts


def check_sorted(
    ctx: opframe.CPUContext, ids: np.ndarray, given_as: np.dtype, segments: int | None
) -> bool:
    """Whether the ids ascend from 0 or more to below `segments`. If not, one is reported."""
    if any(ctx.parallel_for(count_descents, ids.size, ids, grain=GRAIN)):
        row = 0 if ids[0] < 0 else 1 + int(np.argmax(ids[1:] < ids[:-1]))
    elif segments is not None and int(ids[-1]) >= segments:
        row = -1
    else:
        return True
    ctx.report(UNSORTED if segments is None else MISPLACED, ids.view(given_as)[row], segments)
    return False


def largest_id(ctx: opframe.CPUContext, segment_ids: Tensor) -> int:
    ids = flat_ids(segment_ids)
    return int(max(ctx.parallel_for(lambda a, b: ids[a:b].max(), ids.size, grain=GRAIN)))


@loop
def measure_runs(start: int, stop: int, ids: np.ndarray, counts: np.ndarray) -> None:
    """Measure the segments that start in the range."""
    row = rows_up_to(ids, load(ids, start - 1), start) if start else 0
    while row < stop:
        end = rows_up_to(ids, load(ids, row), row + 1)
        counts[load(ids, row)], row = end - row, end


@loop
def count_descents(start: int, stop: int, ids: np.ndarray) -> int:
    descents = int(stop > 0 and ids[0] < 0)
    for row in range(max(start, 1), stop):
        descents += load(ids, row) < load(ids, row - 1)
    return descents

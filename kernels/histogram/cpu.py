"""The CPU kernel of histogram.

A thread finds the bins of a chunk in a vectorised loop, and then adds them to a table of its own.
With too many bins for such tables, they are found for a slab of the input and counted as ids.
"""

import builtins
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import opframe

from ..common import counting, summing
from ..common.owners import MAX_READERS, visit_by_owner
from .binning import Binning, make_binning
from .meta import DTYPES, INFINITE, bounds

# A chunk's bins stay in the second-level cache, and calls from Python are few.
CHUNK = 1 << 16
# Each piece holds a chunk's bins, and this many pieces take 24 MiB.
MAX_PIECES = 96
# A slab's ids take 24 MiB, which leaves room for the tables that count them.
SLAB = 3 << 21
# A thread's table pays with this many elements for each slot, as it saves writing out the ids.
ELEMENTS_PER_SLOT = 4


@opframe.register_kernel("histogram", backend="cpu", dtypes=DTYPES)
def histogram(
    ctx: opframe.CPUContext,
    input: opframe.Tensor,
    weight: opframe.Tensor | None,
    bins: int,
    min: float,
    max: float,
    density: bool,
    deterministic: bool,
) -> opframe.Tensor:
    x, weights = input.data.reshape(-1), None if weight is None else weight.data.reshape(-1)
    out = ctx.output(zero=True)
    if not x.size:
        return out
    low, high = bounds(x.dtype, min, max) if min != max else extremes(ctx, x)
    if math.isinf(low) or math.isinf(high):
        ctx.report(INFINITE)
        return out
    if math.isnan(low):  # No value is in any range.
        low, high = 0.0, 1.0
    binning = make_binning(x.dtype, low, high, bins)

    most = summing.most_pieces(x.size, bins, summing.FLOAT64, ELEMENTS_PER_SLOT)
    pieces = summing.count_pieces(ctx, builtins.min(most, MAX_PIECES), deterministic)
    # A single table for the weights is as quick as a few owners are, but sums in another order.
    if bins <= counting.MAX_WIDE_BINS or (
        weights is not None and (pieces > 1 or (not deterministic and ctx.threads <= MAX_READERS))
    ):
        sums = add_in_pieces(ctx, x, weights, binning, bins, pieces)
    elif weights is None:
        sums = ctx.zeros(bins, np.int64).data if density else out.data
        for _, ids in slabs_of_ids(ctx, x, binning):
            counting.add_counts(ctx, ids, sums)
    else:
        sums = ctx.zeros(bins, np.float64).data
        for first, ids in slabs_of_ids(ctx, x, binning):
            visit_by_owner(ctx, summing.sum_window, ids, weights[first:][: len(ids)], 0, sums)
    if sums is not out.data:
        with np.errstate(all="ignore"):
            out.data[:] = sums / sums.sum() * binning.bins_per_unit if density else sums
    return out


def extremes(ctx: opframe.CPUContext, x: np.ndarray) -> tuple[Any, Any]:
    """The least and the greatest value, NaN aside. Both are NaN if all values are."""

    def of_range(start: int, stop: int) -> np.ndarray:
        chunks = [x[i : min(i + 2 * CHUNK, stop)] for i in range(start, stop, 2 * CHUNK)]
        return np.array([(np.fmin.reduce(chunk), np.fmax.reduce(chunk)) for chunk in chunks])

    found = np.concatenate(ctx.parallel_for(of_range, x.size, grain=4 * counting.GRAIN))
    return np.fmin.reduce(found[:, 0]).item(), np.fmax.reduce(found[:, 1]).item()


def slabs_of_ids(
    ctx: opframe.CPUContext, x: np.ndarray, binning: Binning
) -> Iterator[tuple[int, np.ndarray]]:
    """Where each slab starts, and its bins, which the next slab overwrites."""

    def find_range(start: int, stop: int, slab: np.ndarray) -> None:
        binning.find_bins(slab[start:stop], ids[start:stop])

    ids = ctx.empty(min(x.size, SLAB), np.int32).data
    for first in range(0, x.size, SLAB):
        slab = x[first : first + SLAB]
        ctx.parallel_for(find_range, slab.size, slab, grain=counting.GRAIN)
        yield first, ids[: slab.size]


def add_in_pieces(
    ctx: opframe.CPUContext,
    x: np.ndarray,
    weights: np.ndarray | None,
    binning: Binning,
    bins: int,
    pieces: int,
) -> np.ndarray:
    """The counts or weights of each bin. A value in no bin goes to a spare one at the end."""

    def add_pieces(start: int, stop: int) -> None:
        buffer = np.empty(min(CHUNK, x.size), np.int32)
        for piece in range(start, stop):
            end = x.size * (piece + 1) // pieces
            for first in range(x.size * piece // pieces, end, CHUNK):
                ids = buffer[: end - first]
                binning.find_bins(x[first : first + len(ids)], ids)
                if weights is None:
                    counting.count_range(ids, tables[piece], bins)
                else:
                    summing.sum_pieces(0, 1, ids, weights[first:], tables[piece : piece + 1], bins)

    shape = pieces, *counting.copies_and_stride(bins)
    tables = np.zeros(shape, np.int64 if weights is None else np.float64)
    ctx.parallel_for(add_pieces, pieces)
    rows = tables.reshape(-1, shape[2])[:, :bins]
    return rows[0] if len(rows) == 1 else rows.sum(0)

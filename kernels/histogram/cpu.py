"""The CPU kernel of histogram.

A thread finds the bins of a chunk in a vectorised loop, and then adds them to a table of its own.
With too many bins for such tables, they are found for a slab of the input and counted as ids.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import opframe
from opframe import half

from ..common import counting, summing
from ..common.axis import split
from ..common.batches import BATCH, map_rows
from ..common.dtypes import ORDERED
from ..common.loops import loop
from ..common.owners import MAX_READERS, visit_by_owner
from .binning import Binning, make_binning
from .cpu_rows import find_bins_by_row
from .meta import INFINITE, bounds, value_dtype

# A chunk's bins stay in the second-level cache, and calls from Python are few.
CHUNK = 1 << 16
# Each piece holds a chunk's bins, and this many pieces take 24 MiB.
MAX_PIECES = 96
# A slab's ids take 24 MiB, which leaves room for the tables that count them.
SLAB = 3 << 21
# A thread's table pays with this many elements for each slot, as it saves writing out the ids.
ELEMENTS_PER_SLOT = 4


class Request(NamedTuple):
    bins: int
    low: float  # As `bounds` gives them.
    high: float
    density: bool
    deterministic: bool


@opframe.register_kernel("histogram", backend="cpu", dtypes=ORDERED)
def histogram(
    ctx: opframe.CPUContext,
    input: opframe.Tensor,
    weight: opframe.Tensor | None,
    bins: int,
    min: float,
    max: float,
    density: bool,
    deterministic: bool,
    axis: int | None,
) -> opframe.Tensor:
    x, weights = input.data.reshape(-1), None if weight is None else weight.data.reshape(-1)
    out = ctx.output(zero=axis is None or not x.size)
    if not x.size:
        return out
    request = Request(bins, *bounds(x.dtype, min, max), density, deterministic)
    if axis is None:
        infinite = fill(ctx, request, out.data, x, weights)
    else:
        fill_batch = partial(fill_rows, ctx, request)
        infinite = map_rows(ctx, fill_batch, split(input.shape, axis), out.data, x, weights)
    if infinite:
        ctx.report(INFINITE)
    return out


def fill(
    ctx: opframe.CPUContext,
    request: Request,
    out: np.ndarray,
    x: np.ndarray,
    weights: np.ndarray | None,
) -> bool:
    """The histogram of one row, into zeros. True if the range is the data's, and infinite."""
    bins, low, high, density, deterministic = request
    if low == high:
        low, high = extremes(ctx, x)
    if math.isinf(low) or math.isinf(high):
        return True
    if math.isnan(low):  # No value is in any range.
        low, high = 0.0, 1.0
    binning = make_binning(value_dtype(x.dtype), low, high, bins)
    weights = None if weights is None else half.view(weights)

    most = summing.most_pieces(x.size, bins, summing.FLOAT64, ELEMENTS_PER_SLOT)
    pieces = summing.count_pieces(ctx, min(most, MAX_PIECES), deterministic)
    # A single table for the weights is as quick as a few owners are, but sums in another order.
    if bins <= counting.MAX_WIDE_BINS or (
        weights is not None and (pieces > 1 or (not deterministic and ctx.threads <= MAX_READERS))
    ):
        sums = add_in_pieces(ctx, x, weights, binning, bins, pieces)
    elif weights is None:
        sums = ctx.zeros(bins, np.int64).data if density else out
        for _, ids in slabs_of_ids(ctx, x, binning):
            counting.add_counts(ctx, ids, sums)
    else:
        sums = ctx.zeros(bins, np.float64).data
        for first, ids in slabs_of_ids(ctx, x, binning):
            visit_by_owner(ctx, summing.sum_window, ids, weights[first:][: len(ids)], 0, sums)
    write_sums(sums, binning.bins_per_unit if density else None, out)
    return False


def fill_rows(
    ctx: opframe.CPUContext,
    request: Request,
    out: np.ndarray,
    x: np.ndarray,
    weights: np.ndarray | None,
) -> bool:
    """As `fill`, for each of a batch of rows, but it writes all of `out`."""
    bins, low, high, density, _ = request
    if max(x.shape[1], bins) >= BATCH:
        out.fill(0)
        rows = zip(out, x, [None] * len(x) if weights is None else weights, strict=True)
        return sum(fill(ctx, request, *row) for row in rows) > 0
    ids, per_unit, infinite = np.empty(x.shape, np.int32), np.empty(len(x)), False
    if low == high:
        infinite = find_bins_by_row(x, bins, ids, per_unit)
    else:
        binning = make_binning(value_dtype(x.dtype), low, high, bins)
        binning.find_bins(as_values(x.ravel()), ids.ravel())
        per_unit[:] = binning.bins_per_unit
    if weights is None:
        sums = np.empty(out.shape, np.int64) if density else out
        counting.count_rows(ids, sums)
    else:
        sums = np.empty(out.shape, np.float64)
        summing.sum_rows(ids, weights, sums, summing.FLOAT64)
    write_sums(sums, per_unit[:, None] if density else None, out)
    return infinite


def write_sums(sums: np.ndarray, bins_per_unit: Any, out: np.ndarray) -> None:
    """As a density, if there are `bins_per_unit`."""
    if sums is not out:
        with np.errstate(all="ignore"):
            if bins_per_unit is not None:
                sums = sums / sums.sum(-1, keepdims=True) * bins_per_unit
            out[:] = sums


def as_values(chunk: np.ndarray) -> np.ndarray:
    """A chunk in the type that it is binned in."""
    dtype = value_dtype(chunk.dtype)
    if chunk.dtype == dtype:
        return chunk
    if chunk.dtype != np.float16:
        return chunk.astype(dtype)
    values = np.empty(len(chunk), dtype)
    widen(half.view(chunk), values)  # NumPy does this one an element at a time.
    return values


@loop
def widen(x: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(x)):
        half.store(values, i, half.load(x, i))


def extremes(ctx: opframe.CPUContext, x: np.ndarray) -> tuple[Any, Any]:
    """The least and the greatest value, NaN aside. Both are NaN if all values are."""

    def of_range(start: int, stop: int) -> np.ndarray:
        starts = range(start, stop, 2 * CHUNK)
        chunks = (as_values(x[i : min(i + 2 * CHUNK, stop)]) for i in starts)
        return np.array([(np.fmin.reduce(chunk), np.fmax.reduce(chunk)) for chunk in chunks])

    if x.size <= CHUNK:
        values = as_values(x)
        return np.fmin.reduce(values).item(), np.fmax.reduce(values).item()
    found = np.concatenate(ctx.parallel_for(of_range, x.size, grain=4 * counting.GRAIN))
    return np.fmin.reduce(found[:, 0]).item(), np.fmax.reduce(found[:, 1]).item()


def slabs_of_ids(
    ctx: opframe.CPUContext, x: np.ndarray, binning: Binning
) -> Iterator[tuple[int, np.ndarray]]:
    """Where each slab starts, and its bins, which the next slab overwrites."""

    def find_range(start: int, stop: int, slab: np.ndarray) -> None:
        for first in range(start, stop, CHUNK):
            chunk = slice(first, min(first + CHUNK, stop))
            binning.find_bins(as_values(slab[chunk]), ids[chunk])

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
                binning.find_bins(as_values(x[first : first + len(ids)]), ids)
                if weights is None:
                    counting.count_range(ids, tables[piece], bins)
                else:
                    summing.sum_pieces(0, 1, ids, weights[first:], tables[piece : piece + 1], bins)

    shape = pieces, *counting.copies_and_stride(bins)
    tables = np.zeros(shape, np.int64 if weights is None else np.float64)
    ctx.parallel_for(add_pieces, pieces)
    rows = tables.reshape(-1, shape[2])[:, :bins]
    return rows[0] if len(rows) == 1 else rows.sum(0)

"""The CPU kernel of unique_consecutive.

Mark where runs start, count the marks in each chunk, and then let each chunk write its own runs.
"""

import numpy as np

import opframe
from opframe import half
from opframe.half import load, store

from ..common import simd
from ..common.axis import split, with_length
from ..common.dtypes import REALS
from ..common.loops import loop, subroutine, trailing_zeros
from ..common.take.cpu import GRAIN, as_bits, take

# The places where a chunk's runs start stay in the first-level cache.
CHUNK = 2048
# A thread reads at least this many adjacent elements, or its fetches would overlap its neighbours'.
MIN_STRETCH = 512


@opframe.register_kernel("unique_consecutive", backend="cpu", dtypes=REALS)
def unique_consecutive(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    dtype: np.dtype,
) -> tuple[opframe.Tensor, opframe.Tensor | None, opframe.Tensor | None]:
    outer, length, inner = split(x.shape, axis)
    flat = outer == inner == 1
    chunks, grain = -(-length // CHUNK), GRAIN // CHUNK
    starts = ctx.zeros(length, "uint8").data
    if x.size:
        values = half.view(x.data.reshape(-1))
        slices = max(-(-GRAIN // (outer * inner)), -(-MIN_STRETCH // inner))
        ctx.parallel_for(mark_range, length, values, starts, inner, grain=slices)
    starts[:1] = 1
    before = np.zeros(chunks + 1, np.int64)
    ctx.parallel_for(count_runs, chunks, starts, before[1:], grain=8 * grain)
    runs = int(np.cumsum(before, out=before)[-1])

    out = ctx.output(0, with_length(x.shape, axis, runs))
    index = ctx.output(1) if return_inverse else None
    counts = ctx.output(2, (runs,)) if return_counts else None
    firsts = out if flat else ctx.empty(runs, "int64")
    extras = [np.empty(0, dtype) if tensor is None else tensor.data for tensor in (index, counts)]
    source = as_bits(x) if flat else None

    def write_range(start: int, stop: int) -> None:
        places = np.empty(CHUNK + 1, np.int64)
        write_runs(start, stop, source, starts, before, places, as_bits(firsts), *extras)

    ctx.parallel_for(write_range, chunks, grain=grain)
    if not flat:
        take(ctx, x, firsts, out, length, runs, inner)
    return out, index, counts


def mark_range(start: int, stop: int, x: np.ndarray, starts: np.ndarray, inner: int) -> None:
    """Marks that are written many times are kept off other threads' cache lines meanwhile."""
    start, length = max(start, 1), len(starts)
    if len(x) == length * inner:
        mark_runs(start, x, starts[start:stop], length, inner)
    else:
        marks = np.zeros(stop - start, np.uint8)
        mark_runs(start, x, marks, length, inner)
        starts[start:stop] = marks


@loop
def mark_runs(start: int, x: np.ndarray, marks: np.ndarray, length: int, inner: int) -> None:
    """Sets marks[row] if slice `start + row` differs from the one before."""
    for base in range(start * inner, len(x), length * inner):
        if inner == 1:
            for row in range(len(marks)):
                differs = load(x, base + row) != load(x, base + row - 1)
                store(marks, row, load(marks, row) | differs)
            continue
        for row in range(len(marks)):
            differs = False
            for i in range(base + row * inner, base + (row + 1) * inner):
                differs |= load(x, i) != load(x, i - inner)
            store(marks, row, load(marks, row) | differs)


@loop
def count_runs(start: int, stop: int, starts: np.ndarray, runs: np.ndarray) -> None:
    for chunk in range(start, stop):
        count = 0
        for i in range(chunk * CHUNK, min((chunk + 1) * CHUNK, len(starts))):
            count += load(starts, i)
        runs[chunk] = count


@subroutine
def last_start(starts: np.ndarray, before: np.ndarray, chunk: int) -> int:
    """Where the last run before `chunk` starts. A bisection skips the chunks that have none."""
    low, high = 0, chunk
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if before[middle] < before[chunk] else (low, middle)
    place = high * CHUNK - 1
    while not load(starts, place):
        place -= 1
    return place


@subroutine
def list_starts(starts: np.ndarray, begin: int, end: int, places: np.ndarray) -> None:
    """Lists where runs start in [begin, end), skipping a vector's other marks at once."""
    found, tail = 0, end - (end - begin) % simd.lanes(starts)
    for first in range(begin, tail, simd.lanes(starts)):
        marks = simd.bitmask(simd.load(starts, first) != 0)
        while marks:
            store(places, found, first + trailing_zeros(marks))
            marks &= marks - 1
            found += 1
    for i in range(tail, end):
        store(places, found, i)  # Kept only if a run starts here.
        found += load(starts, i)


@loop
def write_runs(
    start: int,
    stop: int,
    x: np.ndarray | None,
    starts: np.ndarray,
    before: np.ndarray,
    places: np.ndarray,
    out: np.ndarray,
    index: np.ndarray,
    counts: np.ndarray,
) -> None:
    """`out` gets each run's first element, or its position. `index` and `counts` may be empty."""
    length = len(starts)
    previous = last_start(starts, before, start) if len(counts) and start else 0
    for chunk in range(start, stop):
        first, found = before[chunk], before[chunk + 1] - before[chunk]
        begin, size = chunk * CHUNK, min(CHUNK, length - chunk * CHUNK)
        if found == size:
            for k in range(size):
                store(places, k, begin + k)
        elif found:
            list_starts(starts, begin, begin + size, places)
        for k in range(found):
            place = load(places, k)
            store(out, first + k, np.uint64(place) if x is None else load(x, place))
        if len(index):
            run = first - 1
            for i in range(begin, begin + size):
                run += load(starts, i)
                store(index, i, run)
        if len(counts):
            for k in range(0 if chunk else 1, found):
                store(counts, first + k - 1, load(places, k) - previous)
                previous = load(places, k)
    if len(counts) and stop * CHUNK >= length:
        counts[-1] = length - previous

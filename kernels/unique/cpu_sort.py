"""Many distinct values on the CPU: sort the keys, and write out their runs."""

import itertools
from typing import Any

import numpy as np

from opframe import CPUContext, Tensor
from opframe.half import load, store

from ..common import simd
from ..common.keys import SIGNED, as_bits, key_of
from ..common.loops import loop, subroutine
from ..common.sort.cpu import AHEAD, GRAIN, sorted_keys, stable_order
from .groups import Groups, Wanted

NO_POSITIONS = np.empty(0, np.int64)


def elements_of(x: Tensor) -> np.ndarray:
    """The flat bits of `x`. Any byte but 0 is a true bool."""
    flat = x.data.reshape(-1)
    return as_bits(flat.view(np.uint8) != 0 if flat.dtype == bool else flat)


def by_sorting(
    ctx: CPUContext, x: np.ndarray, order: int, dtype: np.dtype, wanted: Wanted
) -> Groups:
    """Group the bits `x` of values of `dtype`."""
    n = len(x)
    if wanted.firsts or wanted.inverse:
        keys, positions = stable_order(ctx, x, order)
    else:
        keys, positions = sorted_keys(ctx, x, order), NO_POSITIONS
    # Each NaN is a run of its own. They have the largest key, so they are the last.
    numbers = int(keys.searchsorted(keys.dtype.type(order), "right")) if order > SIGNED else n
    pieces = min(ctx.threads, -(-n // GRAIN))
    cuts = [n * k // pieces for k in range(pieces + 1)]
    before = [0] * (pieces + 1)

    def count(start: int, stop: int) -> None:
        for k in range(start, stop):
            before[k + 1] = count_runs(cuts[k], cuts[k + 1], keys, numbers)

    ctx.parallel_for(count, pieces)
    before = list(itertools.accumulate(before))
    size = before[-1]
    values = ctx.empty(size, dtype) if wanted.values else None
    sizes = (size, wanted.firsts), (n, wanted.inverse), (size, wanted.counts)
    indices = [ctx.empty(length, wanted.dtype) if made else None for length, made in sizes]
    bits = np.empty(0, x.dtype) if values is None else values.data.view(x.dtype)
    arrays = [np.empty(0, wanted.dtype) if part is None else part.data for part in indices]

    def write(start: int, stop: int) -> None:
        runs = before[start], before[stop]
        write_runs(cuts[start], cuts[stop], *runs, keys, numbers, positions, order, bits, *arrays)

    ctx.parallel_for(write, pieces)
    if values is not None and order > SIGNED:
        zero = int(bits.searchsorted(x.dtype.type(0)))  # Negative ones are first.
        has_zero = zero < size and not bits[zero]
        restore_bits(x, order, bits, zero if has_zero else -1, size - (n - numbers))
    return Groups(size, values, *indices)


@subroutine
def is_nan(bits: Any, order: int, itemsize: int) -> Any:
    return order > SIGNED and bits & (1 << 8 * itemsize - 1) - 1 > order


@loop
def count_runs(start: int, stop: int, keys: np.ndarray, numbers: int) -> int:
    """How many runs start in the range. Keys from place `numbers` on are those of NaNs."""
    runs = int(start == 0)
    for i in range(max(start, 1), stop):
        runs += (load(keys, i) != load(keys, i - 1)) | (i >= numbers)
    return runs


@loop
def write_runs(
    start: int,
    stop: int,
    first_run: int,
    end_run: int,
    keys: np.ndarray,
    numbers: int,
    positions: np.ndarray,
    order: int,
    values: np.ndarray,
    firsts: np.ndarray,
    inverse: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Write the runs that start in the range, to the outputs that are not empty.

    It goes backwards and writes at every element, so that a run's first has the last word and no
    branch depends on the data.
    """
    if first_run == end_run:
        return
    while 0 < start < numbers and keys[start] == keys[start - 1]:
        start += 1
    while stop < numbers and keys[stop] == keys[stop - 1]:
        stop += 1
    run, end, sign = end_run - 1, stop, -1 << 8 * simd.itemsize(keys) - 1
    for i in range(stop - 1, start - 1, -1):
        key = np.int64(load(keys, i))
        if len(values):
            bits = simd.where(key < 0, sign - key, key) if order > SIGNED else key ^ sign & order
            store(values, run, bits)
        if len(firsts):
            store(firsts, run, load(positions, i))
        if len(inverse):
            simd.prefetch(inverse, load(positions, max(i - AHEAD, 0)))
            store(inverse, load(positions, i), run)
        starts = (key != load(keys, max(i - 1, 0))) | (i >= numbers)
        if len(counts):
            store(counts, run, end - i)
            end = simd.where(starts, i, end)
        run -= starts


@loop
def restore_bits(x: np.ndarray, order: int, values: np.ndarray, zero: int, nan: int) -> None:
    """Keys lose a zero's sign and a NaN's bits: fetch them for values[zero] and values[nan:]."""
    size = simd.itemsize(x)
    for i in range(len(x) if zero >= 0 else 0):
        if not key_of(np.int64(load(x, i)), order, size):
            values[zero] = x[i]
            break
    for i in range(len(x)):
        if nan == len(values):
            break
        store(values, nan, load(x, i))
        nan += is_nan(load(x, i), order, size)

"""Weighted sums: in float64 for floats, and exactly, in 128 bits, for integers.

With few bins, each piece of `x` is summed into a table of its own and the tables are added in
order. With many, each thread owns a range of bins and picks its values out of all of `x`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

import opframe

from ..common import half, simd
from ..common.counting import COPIES, GRAIN, MAX_WIDE_BINS, copies_and_stride
from ..common.loops import loop

INT128 = np.dtype([("low", np.uint64), ("high", np.int64)], align=True)

# A deterministic sum is cut into up to this many pieces, however many threads there are.
MAX_PIECES = 64
# A piece has this many elements for each slot of its table, to pay for zeroing and adding it.
ELEMENTS_PER_SLOT = 8
# What all tables may take together, unless the input is larger still.
SCRATCH_BYTES = 1 << 25
# Elements that an owner of bins looks through before it adds those that are its own.
BLOCK = 512


def sum_weights(
    ctx: opframe.CPUContext,
    x: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    deterministic: bool,
) -> int:
    """Set `out[v]` to the sum of the weights of `v`, ignoring values outside `out`.

    Give how many bins `x` calls for, which is more than any array has if a value is negative.
    """
    n, bins = len(x), len(out)
    dtype = INT128 if weights.dtype.kind == "i" else np.dtype(np.float64)
    weights = half.view(weights)
    copies, stride = copies_and_stride(bins)
    slots = copies * stride
    pieces = min(
        n // max(GRAIN, ELEMENTS_PER_SLOT * slots), SCRATCH_BYTES // (slots * dtype.itemsize)
    )
    if pieces < 2 and bins > MAX_WIDE_BINS:
        width = max(SCRATCH_BYTES, 2 * x.nbytes) // (dtype.itemsize * ctx.threads)
        arguments = x, weights, out, dtype, width
        largest = max(ctx.parallel_for(sum_own_bins, bins, *arguments, grain=MAX_WIDE_BINS // 2))
        return largest + 1
    if pieces < 2:
        pieces = 1
    elif deterministic:  # A power of two, which most thread counts divide.
        pieces = min(1 << pieces.bit_length() - 1, MAX_PIECES)
    else:
        pieces = min(pieces, ctx.threads)
    tables = np.zeros((pieces, copies, stride), dtype)
    largest = max(ctx.parallel_for(sum_pieces, pieces, x, weights, tables, bins))
    ctx.parallel_for(round_totals, bins, tables.reshape(-1, stride), out, grain=GRAIN)
    return largest + 1 if n else 0


@loop
def sum_pieces(
    start: int, stop: int, x: np.ndarray, weights: np.ndarray, tables: np.ndarray, bins: int
) -> np.uint64:
    pieces, copies, _ = tables.shape
    spare, largest = np.uint64(bins), np.uint64(0)
    for piece in range(start, stop):
        begin, end = len(x) * piece // pieces, len(x) * (piece + 1) // pieces
        tail = end - (end - begin) % COPIES
        for i in range(begin, tail, COPIES):
            for k in range(COPIES):
                value = np.uint64(half.load(x, i + k))
                largest = max(largest, value)
                table = tables[piece, k if copies > 1 else 0]
                add(table, min(value, spare), half.load(weights, i + k))
        for i in range(tail, end):
            value = np.uint64(x[i])
            largest = max(largest, value)
            add(tables[piece, 0], min(value, spare), half.load(weights, i))
    return largest


def sum_own_bins(
    start: int,
    stop: int,
    x: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    dtype: np.dtype,
    width: int,
) -> int:
    """Each bin's weights are added in their order in `x`, wherever the ranges of bins are cut."""
    picked, largest = np.empty(BLOCK, np.intp), 0
    for low in range(start, stop, width):
        window = out[low : min(low + width, stop)]
        table = np.zeros(len(window), dtype)
        largest = sum_window(x, weights, table, low, picked)
        round_totals(0, len(window), table[None], window)
    return largest


@loop
def sum_window(
    x: np.ndarray, weights: np.ndarray, table: np.ndarray, low: int, picked: np.ndarray
) -> np.uint64:
    largest = np.uint64(0)
    for block in range(0, len(x), BLOCK):
        found = 0
        for i in range(block, min(block + BLOCK, len(x))):
            value = half.load(x, i)
            largest = max(largest, np.uint64(value))
            half.store(picked, found, i)
            found += int(np.uint64(value - low) < np.uint64(len(table)))
        for j in range(found):
            simd.prefetch(table, half.load(x, picked[j]) - low)
        for j in range(found):
            add(table, np.uint64(half.load(x, picked[j]) - low), half.load(weights, picked[j]))
    return largest


@loop
def round_totals(start: int, stop: int, tables: np.ndarray, out: np.ndarray) -> None:
    totals = tables[0]
    for row in range(1, len(tables)):
        for slot in range(start, stop):
            add(totals, np.uint64(slot), half.load(tables[row], slot))
    for slot in range(start, stop):
        half.store(out, slot, as_float64(half.load(totals, slot)))


def add(table: np.ndarray, slot: np.uint64, term: Any) -> None:
    """`table[slot] += term`, in compiled code."""


@overload(add, strict=False, jit_options={"_nrt": False})
def add_for_types(table: Any, slot: Any, term: Any) -> Callable[..., None]:
    def add_float(table: np.ndarray, slot: np.uint64, term: Any) -> None:
        table[slot] += term

    def add_integer(table: np.ndarray, slot: np.uint64, term: Any) -> None:
        total = table[slot]
        total.low += np.uint64(term)
        total.high += (total.low < np.uint64(term)) - (term < 0)

    def add_int128(table: np.ndarray, slot: np.uint64, term: Any) -> None:
        total = table[slot]
        total.low += term.low
        total.high += (total.low < term.low) + term.high

    if isinstance(term, types.Float):
        return add_float
    return add_integer if isinstance(term, types.Integer) else add_int128


def as_float64(total: Any) -> Any:
    """A table's entry, rounded once, in compiled code."""


@overload(as_float64, strict=False)
def as_float64_for_types(total: Any) -> Callable[..., float]:
    def from_int128(total: Any) -> float:
        # float64 holds the low 53 bits, and the rest, exactly: only their sum is rounded.
        above = total.high << 11 | np.int64(total.low >> np.uint64(53))
        return above * 2.0**53 + (np.int64(total.low) & 2**53 - 1)

    return (lambda total: total) if isinstance(total, types.Float) else from_int128

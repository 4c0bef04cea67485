"""Weighted sums: in float64 for floats, and exactly, in 128 bits, for integers.

With few bins, each piece of `x` is summed into a table of its own and the tables are added in
order. With many, each thread owns a range of bins and picks its values out of all of `x`.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

import opframe

from ..common import half
from ..common.counting import (
    BLOCK,
    COPIES,
    GRAIN,
    MAX_WIDE_BINS,
    copies_and_stride,
    pick,
    slot_of_picked,
)
from ..common.loops import loop

FLOAT64 = np.dtype(np.float64)
INT128 = np.dtype([("low", np.uint64), ("high", np.int64)], align=True)

# A deterministic sum is cut into up to this many pieces, however many threads there are.
MAX_PIECES = 64
# A piece has this many elements for each slot of its table, to pay for zeroing and adding it.
ELEMENTS_PER_SLOT = 8
# What all tables may take together, unless the input is larger still.
SCRATCH_BYTES = 1 << 25
# With this many bins for each element, looking up the elements' bins beats reading them all.
SPARSE = 32


def sum_weights(
    ctx: opframe.CPUContext,
    x: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    deterministic: bool,
) -> bool:
    """Put the sum of the weights of `v` in `out[v]`, which is zero. True if a value lay outside."""
    bins = len(out)
    if bins <= MAX_WIDE_BINS or most_pieces(len(x), bins, sum_dtype(weights)) > 1:
        return sum_in_pieces(ctx, x, weights, out, deterministic) > bins
    width = max(SCRATCH_BYTES, 2 * x.nbytes) // (sum_dtype(weights).itemsize * ctx.threads)
    summed = ctx.parallel_for(sum_own_bins, bins, x, weights, out, width, grain=MAX_WIDE_BINS // 2)
    return sum(summed) < len(x)


def sum_dtype(weights: np.ndarray) -> np.dtype:
    return INT128 if weights.dtype.kind == "i" else FLOAT64


def most_pieces(n: int, bins: int, dtype: np.dtype) -> int:
    slots = math.prod(copies_and_stride(bins))
    paid_for = n // max(GRAIN, ELEMENTS_PER_SLOT * slots)
    return max(1, min(paid_for, SCRATCH_BYTES // (slots * dtype.itemsize)))


def sum_in_pieces(
    ctx: opframe.CPUContext,
    x: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    deterministic: bool,
) -> int:
    """Give how many bins `x` calls for, which is more than any array has if a value is negative."""
    bins, dtype = len(out), sum_dtype(weights)
    pieces = most_pieces(len(x), bins, dtype)
    if deterministic:  # A power of two, which most thread counts divide.
        pieces = min(1 << pieces.bit_length() - 1, MAX_PIECES)
    elif pieces > 1:
        pieces = min(pieces, ctx.threads)
    tables = np.zeros((pieces, *copies_and_stride(bins)), dtype)
    largest = max(ctx.parallel_for(sum_pieces, pieces, x, half.view(weights), tables, bins))
    ctx.parallel_for(round_totals, bins, tables.reshape(-1, tables.shape[2]), out, grain=GRAIN)
    return largest + 1 if len(x) else 0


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
    start: int, stop: int, x: np.ndarray, weights: np.ndarray, out: np.ndarray, width: int
) -> int:
    """Take `width` bins at a time, and give how many weights were added.

    Each bin's weights are added in their order in `x`, wherever the ranges of bins are cut.
    """
    table, summed = np.zeros(min(width, stop - start), sum_dtype(weights)), 0
    picked = np.empty(BLOCK, np.intp)
    for low in range(start, stop, width):
        window = out[low : min(low + width, stop)]
        found = sum_window(x, half.view(weights), table[: len(window)], low, picked)
        if len(window) > SPARSE * found:
            move_totals(x, table, low, picked, window)
        else:
            round_totals(0, len(window), table[None], window)
            if low + width < stop:
                table.view(np.uint8).fill(0)
        summed += found
    return summed


@loop
def sum_window(
    x: np.ndarray, weights: np.ndarray, table: np.ndarray, low: int, picked: np.ndarray
) -> int:
    summed = 0
    for block in range(0, len(x), BLOCK):
        found = pick(x, block, low, low + len(table), picked)
        for j in range(found):
            slot = slot_of_picked(x, picked, j, found, table, low)
            add(table, slot, half.load(weights, picked[j]))
        summed += found
    return summed


@loop
def move_totals(
    x: np.ndarray, table: np.ndarray, low: int, picked: np.ndarray, window: np.ndarray
) -> None:
    """Empty a sparse table into `window`, visiting only the bins that `x` names."""
    for block in range(0, len(x), BLOCK):
        for j in range(pick(x, block, low, low + len(window), picked)):
            slot = x[picked[j]] - low
            total = as_float64(table[slot])
            if total != 0:
                half.store(window, slot, total)
                clear(table, slot)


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


@overload(add, strict=False)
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


def clear(table: np.ndarray, slot: int) -> None:
    """`table[slot] = 0`, in compiled code."""


@overload(clear, strict=False)
def clear_for_types(table: Any, slot: Any) -> Callable[..., None]:
    def clear_float(table: np.ndarray, slot: int) -> None:
        table[slot] = 0

    def clear_int128(table: np.ndarray, slot: int) -> None:
        table[slot].low = table[slot].high = 0

    return clear_float if isinstance(table.dtype, types.Float) else clear_int128


def as_float64(total: Any) -> Any:
    """A table's entry, rounded once, in compiled code."""


@overload(as_float64, strict=False)
def as_float64_for_types(total: Any) -> Callable[..., float]:
    def from_int128(total: Any) -> float:
        # float64 holds the low 53 bits, and the rest, exactly: only their sum is rounded.
        above = total.high << 11 | np.int64(total.low >> np.uint64(53))
        return above * 2.0**53 + (np.int64(total.low) & 2**53 - 1)

    return (lambda total: total) if isinstance(total, types.Float) else from_int128

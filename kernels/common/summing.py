"""Weighted sums: in float64 for floats, and exactly, in 128 bits, for integers.

With few bins, each piece of `x` is summed into a table of its own and the tables are added in
order. With many, there is one table for a window of the bins, each of which has one owner.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

import opframe
from opframe import half

from .counting import (
    BLOCK,
    COPIES,
    GRAIN,
    MAX_WIDE_BINS,
    SCRATCH_BYTES,
    copies_and_stride,
    pick,
    slot_of_picked,
)
from .ids import WIDE_IDS, as_ids
from .loops import loop
from .owners import visit_by_owner

FLOAT64 = np.dtype(np.float64)
INT128 = np.dtype([("low", np.uint64), ("high", np.int64)], align=True)

# A deterministic sum is cut into up to this many pieces, however many threads there are.
MAX_PIECES = 64
# A piece has this many elements for each slot of its table, to pay for zeroing and adding it.
ELEMENTS_PER_SLOT = 8
# Parts of a piece are this much short of equal shares, which would often meet in the cache's sets.
SKEW = 40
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
    if x.dtype not in WIDE_IDS:
        x, out = as_ids(x, out)
    bins = len(out)
    if bins <= MAX_WIDE_BINS or most_pieces(len(x), bins, sum_dtype(weights)) > 1:
        return sum_in_pieces(ctx, x, weights, out, deterministic) > bins
    dtype, summed = sum_dtype(weights), 0
    if dtype == out.dtype:
        return visit_by_owner(ctx, sum_window, x, half.view(weights), 0, out) < len(x)
    table = np.zeros(min(bins, SCRATCH_BYTES // dtype.itemsize), dtype)
    for low in range(0, bins, len(table)):
        window = out[low : low + len(table)]
        totals = table[: len(window)]
        found = visit_by_owner(ctx, sum_window, x, half.view(weights), low, totals)
        if len(window) <= SPARSE * found:
            ctx.parallel_for(move_all_totals, len(window), totals, window, grain=GRAIN)
        elif found:
            visit_by_owner(ctx, move_totals, x, None, low, totals, window)
        summed += found
    return summed < len(x)


def sum_rows(x: np.ndarray, weights: np.ndarray, out: np.ndarray, dtype: np.dtype) -> bool:
    """Write the sums of many short rows, in order, as `dtype`. True if a value lay outside."""
    x, named = as_ids(x, out[0])
    table = np.zeros(len(named) + 1, dtype)
    out[:, len(named) :] = 0
    return sum_each_row(x, half.view(weights), table, out) >= len(named)


def sum_dtype(weights: np.ndarray) -> np.dtype:
    return INT128 if weights.dtype.kind in "biu" else FLOAT64


def most_pieces(n: int, bins: int, dtype: np.dtype, per_slot: int = ELEMENTS_PER_SLOT) -> int:
    slots = math.prod(copies_and_stride(bins))
    paid_for = n // max(GRAIN, per_slot * slots)
    return max(1, min(paid_for, SCRATCH_BYTES // (slots * dtype.itemsize)))


def count_pieces(ctx: opframe.CPUContext, most: int, deterministic: bool) -> int:
    """How many pieces get a table of their own."""
    if deterministic:  # A power of two, which most thread counts divide.
        return min(1 << most.bit_length() - 1, MAX_PIECES)
    return min(most, ctx.threads) if most > 1 else 1


def sum_in_pieces(
    ctx: opframe.CPUContext,
    x: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    deterministic: bool,
) -> int:
    """Give how many bins `x` calls for, which is more than any array has if a value is negative."""
    bins, dtype = len(out), sum_dtype(weights)
    pieces = count_pieces(ctx, most_pieces(len(x), bins, dtype), deterministic)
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
        # An addition waits for the last one to its bin. So neighbours in `x` use different copies
        # of the table or, if there is only one, parts of the piece that lie far apart take turns.
        rounds = max((end - begin) // COPIES - SKEW, 0)
        step, gap = (COPIES, 1) if copies > 1 else (1, rounds)
        for i in range(begin, begin + rounds * step, step):
            for k in range(COPIES):
                value = np.uint64(half.load(x, i + k * gap))
                largest = max(largest, value)
                table = tables[piece, k if copies > 1 else 0]
                add(table, min(value, spare), half.load(weights, i + k * gap))
        for i in range(begin + COPIES * rounds, end):
            value = np.uint64(x[i])
            largest = max(largest, value)
            add(tables[piece, 0], min(value, spare), half.load(weights, i))
    return largest


@loop
def sum_each_row(
    x: np.ndarray, weights: np.ndarray, table: np.ndarray, out: np.ndarray
) -> np.uint64:
    """Give the largest value. The table's last entry takes those outside the others."""
    spare, largest = np.uint64(len(table) - 1), np.uint64(0)
    for row in range(len(x)):
        for i in range(x.shape[1]):
            value = np.uint64(x[row, i])
            largest = max(largest, value)
            add(table, min(value, spare), half.load(weights[row], i))
        for slot in range(len(table) - 1):
            half.store(out[row], slot, as_float64(half.load(table, slot)))
            clear(table, np.uint64(slot))
    return largest


def sum_window(x: np.ndarray, weights: np.ndarray, low: int, table: np.ndarray) -> int:
    """Add to the bins from `low` on, in the order of `x`, and give how many weights were added."""
    return sum_picked(x, weights, low, table, np.empty(BLOCK, np.intp))


@loop
def sum_picked(
    x: np.ndarray, weights: np.ndarray, low: int, table: np.ndarray, picked: np.ndarray
) -> int:
    summed = 0
    for block in range(0, len(x), BLOCK):
        found = pick(x, block, low, low + len(table), picked)
        for j in range(found):
            slot = slot_of_picked(x, picked, j, found, table, low)
            add(table, slot, half.load(weights, picked[j]))
        summed += found
    return summed


def move_totals(
    x: np.ndarray, weights: None, low: int, table: np.ndarray, window: np.ndarray
) -> int:
    move_picked(x, low, table, window, np.empty(BLOCK, np.intp))
    return 0


@loop
def move_picked(
    x: np.ndarray, low: int, table: np.ndarray, window: np.ndarray, picked: np.ndarray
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
def move_all_totals(start: int, stop: int, table: np.ndarray, window: np.ndarray) -> None:
    for slot in range(start, stop):
        half.store(window, slot, as_float64(half.load(table, slot)))
        clear(table, np.uint64(slot))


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

    if isinstance(table.dtype, types.Float):
        return add_float
    return add_integer if isinstance(term, (types.Integer, types.Boolean)) else add_int128


def clear(table: np.ndarray, slot: Any) -> None:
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

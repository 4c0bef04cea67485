"""Integer keys for slices, on the CPU. slices.py says what they are for."""

from typing import Any

import numpy as np

from opframe import CPUContext, Tensor
from opframe.half import load, store

from ..common import simd
from ..common.keys import SIGNED, as_bits, key_of, order_of
from ..common.loops import leading_zeros, loop, subroutine
from ..common.sort import cpu as sort
from .cpu_sort import elements_of, is_nan
from .groups import Groups, Slices
from .slices import KEY_BITS, SHUFFLE, UNSHUFFLE

# Slices that take a thread long enough to be worth waking it.
GRAIN = 1 << 13


def key_range(ctx: CPUContext, x: Tensor) -> tuple[int, int, bool]:
    """Bounds on the keys, and whether there is a NaN."""
    if not x.size:
        return 0, 0, False
    order = order_of(x.dtype)
    low, high = sort.key_range(ctx, elements_of(x), order)
    return low, high, high > order > SIGNED


def leading_keys(ctx: CPUContext, x: Tensor, slices: Slices, bits: int, keys: Tensor) -> None:
    """Write each slice's first `bits` bits."""
    source = elements_of(x), order_of(x.dtype), slices
    ctx.parallel_for(write_leading, slices.length, *source, bits, as_bits(keys.data), grain=GRAIN)


def splitting_keys(
    ctx: CPUContext, x: Tensor, slices: Slices, groups: Groups, place_bits: int, later_bits: int
) -> Tensor | None:
    """Keys that sort as the slices do and split their groups, or None if none would split."""
    assert groups.inverse is not None
    inverse, drawn = groups.inverse.data, np.zeros(groups.size, np.uint64)
    draw_pivots(inverse, np.uint64(SHUFFLE), drawn)
    pivots = (drawn * np.uint64(UNSHUFFLE)).view(np.int64) - 1
    keys = ctx.empty(slices.length, np.uint64)
    source = elements_of(x), order_of(x.dtype), slices
    arguments = *source, inverse, pivots, place_bits, later_bits, as_bits(keys.data)
    grain = -(-8 * GRAIN // slices.columns)
    return (
        keys
        if any(ctx.parallel_for(write_splitting, slices.length, *arguments, grain=grain))
        else None
    )


@loop
def draw_pivots(inverse: np.ndarray, shuffle: int, pivots: np.ndarray) -> None:
    for i in range(len(inverse)):
        group = load(inverse, i)
        store(pivots, group, max(load(pivots, group), np.uint64(i + 1) * shuffle))


@subroutine
def digit_at(x: np.ndarray, order: int, slices: Slices, row: int, column: int) -> int:
    """`column` is the element's place in the first slice."""
    bits = np.int64(load(x, row * slices.inner + column))
    return key_of(bits, order, simd.itemsize(x)) - slices.base


@subroutine
def read_bits(x: np.ndarray, order: int, slices: Slices, row: int, first: int, count: int) -> Any:
    """Some bits of a slice's elements, with zeros past their end."""
    column, used = divmod(first, slices.digit) if first else (0, 0)
    outer, place = divmod(column, slices.inner) if column else (0, 0)
    bits = np.int64(0)
    while count and column < slices.columns:
        digit = digit_at(x, order, slices, row, outer * slices.length * slices.inner + place)
        taken = min(count, slices.digit - used)
        unread = np.uint64(digit << KEY_BITS - slices.digit + used)
        bits |= np.int64(unread >> np.uint64(KEY_BITS - taken)) << count - taken
        count, column, used, place = count - taken, column + 1, 0, place + 1
        if place == slices.inner:
            outer, place = outer + 1, 0
    return bits


@subroutine
def first_difference(x: np.ndarray, order: int, slices: Slices, row: int, other: int) -> int:
    """The first bit in which two slices differ, or -1."""
    column, has_nan = 0, False
    for start in range(0, len(x), slices.length * slices.inner):
        for place in range(start, start + slices.inner):
            column += 1
            own = digit_at(x, order, slices, row, place)
            unlike = own ^ digit_at(x, order, slices, other, place)
            if unlike:
                return column * slices.digit - KEY_BITS + leading_zeros(unlike)
            has_nan |= is_nan(load(x, row * slices.inner + place), order, simd.itemsize(x))
    return column * slices.digit + leading_zeros(row ^ other) if has_nan else -1


@loop
def write_leading(
    start: int, stop: int, x: np.ndarray, order: int, slices: Slices, bits: int, keys: np.ndarray
) -> None:
    for row in range(start, stop):
        store(keys, row, read_bits(x, order, slices, row, 0, bits))


@loop
def write_splitting(
    start: int,
    stop: int,
    x: np.ndarray,
    order: int,
    slices: Slices,
    inverse: np.ndarray,
    pivots: np.ndarray,
    place_bits: int,
    later_bits: int,
    keys: np.ndarray,
) -> bool:
    """Say whether any slice differs from its pivot."""
    size, any_differs = slices.columns * slices.digit, False
    for row in range(start, stop):
        group = np.int64(load(inverse, row))
        pivot, place, later = load(pivots, group), size + KEY_BITS, 0
        bit = -1 if row == pivot else first_difference(x, order, slices, row, pivot)
        if bit >= 0:
            any_differs = True
            if bit < size:
                rest = read_bits(x, order, slices, row, bit, later_bits + 1)
            else:
                rest = np.int64(
                    np.uint64(row << bit - size) >> np.uint64(KEY_BITS - 1 - later_bits)
                )
            # The earlier a slice leaves its pivot, the farther from it it sorts.
            place = 2 * place - bit if rest >> later_bits else bit
            later = rest & (1 << later_bits) - 1
        store(keys, row, (group << place_bits | place) << later_bits | later)
    return any_differs

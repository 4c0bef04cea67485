"""Short rows: a vector's lanes hold neighbouring rows, and each element meets every earlier one.

An element's count of equals up to itself peaks at the mode's last position, so nothing is sorted
and no branch depends on the data.
"""

import numpy as np

from opframe import half

from ..common import simd
from ..common.keys import SIGNED, key_of
from ..common.loops import loop, subroutine


def short_rows(
    start: int, stop: int, x: np.ndarray, order: int, out: np.ndarray, indices: np.ndarray
) -> None:
    """Find the modes of some of the rows that run along axis 1 of `x`."""
    _, length, inner = x.shape
    tile = np.empty((length + 2) * simd.VECTOR_BYTES // x.itemsize, x.dtype)
    compare_rows(start, stop, x.ravel(), length, inner, order, tile, out, indices)


@loop
def compare_rows(
    start: int,
    stop: int,
    x: np.ndarray,
    length: int,
    inner: int,
    order: int,
    tile: np.ndarray,
    out: np.ndarray,
    indices: np.ndarray,
) -> None:
    lanes = simd.lanes(x)
    column = start % inner
    slab = start // inner * length * inner
    for first in range(start, stop, lanes):
        width = min(lanes, stop - first)
        if column + lanes < inner:
            for j in range(length):
                simd.prefetch(x, slab + j * inner + column + 2 * lanes)
                simd.store(tile, j * lanes, simd.load(x, slab + j * inner + column))
            column += lanes
        else:
            for lane in range(width):
                for j in range(length):
                    half.store(tile, j * lanes + lane, half.load(x, slab + j * inner + column))
                column += 1
                if column == inner:
                    slab, column = slab + length * inner, 0
        compare_lanes(tile, length, order)
        for lane in range(width):
            half.store(out, first + lane, half.load(tile, length * lanes + lane))
            half.store(indices, first + lane, half.load(tile, (length + 1) * lanes + lane))


@subroutine
def compare_lanes(tile: np.ndarray, length: int, order: int) -> None:
    """After the `length` vectors of `tile`, put one of modes and one of their positions."""
    lanes = simd.lanes(tile)
    best_count = best_key = best_bits = best_position = simd.full(tile, -1)
    for j in range(length):
        bits = simd.load(tile, j * lanes)
        key = key_of(bits, order, simd.itemsize(tile))
        simd.store(tile, j * lanes, key)
        count = simd.full(tile, 1)
        for i in range(j):
            count = simd.where(simd.load(tile, i * lanes) == key, count + 1, count)
        if order > SIGNED:
            count = simd.where(key > order, 0, count)
        better = count > simd.where(key > best_key, best_count, best_count - 1)
        best_count = simd.where(better, count, best_count)
        best_key = simd.where(better, key, best_key)
        best_bits = simd.where(better, bits, best_bits)
        best_position = simd.where(better, j, best_position)
    simd.store(tile, length * lanes, best_bits)
    simd.store(tile, (length + 1) * lanes, best_position)

"""Rows along an axis that is not the last, copied a few at a time so that they are contiguous."""

from collections.abc import Iterator

import numpy as np

import opframe

from ..common import half, simd

# The copies stay in the L2 cache, unless a cache line's worth of rows is more than this.
BATCH_BYTES = 1 << 18
# Each row is written this many elements at a time, while their source lines stay in the L1 cache.
STEP = 64


def contiguous_rows(x: np.ndarray, start: int, stop: int) -> Iterator[tuple[int, np.ndarray]]:
    """Batches of the rows that run along axis 1 of `x`, each with its first row's number."""
    outer, length, inner = x.shape
    if inner == 1:
        yield start, x.reshape(outer, length)[start:stop]
        return
    size = max(BATCH_BYTES // length, simd.VECTOR_BYTES) // x.itemsize
    buffer = np.empty((min(size, stop - start), length), x.dtype)
    for first in range(start, stop, size):
        rows = buffer[: stop - first]
        gather(x.ravel(), inner, first, rows)
        yield first, rows


@opframe.jit(_nrt=False)
def gather(x: np.ndarray, inner: int, first: int, rows: np.ndarray) -> None:
    count, length = rows.shape
    done = 0
    while done < count:
        slab, column = divmod(first + done, inner)
        width = min(count - done, inner - column, simd.lanes(x))
        origin = slab * length * inner + column
        for step in range(0, length, STEP):
            end = min(step + STEP, length)
            for j in range(end, end + STEP):
                simd.prefetch(x, origin + j * inner + width - 1)
            for k in range(width):
                row = rows[done + k]
                for j in range(step, end):
                    half.store(row, j, half.load(x, origin + j * inner + k))
        done += width

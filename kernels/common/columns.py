"""Rows along an axis that is not the last, copied a few at a time so that they are contiguous."""

from collections.abc import Iterator

import numpy as np

from opframe import half

from . import simd
from .loops import loop

# The copies stay in the L2 cache, unless a cache line's worth of rows is more than this.
BATCH_BYTES = 1 << 18
# Each row is written this many elements at a time. Their source lines stay in the L1 cache even if
# a power-of-two stride puts them all in one set.
STEP = 8


def least_share(inner: int, itemsize: int) -> int:
    """The fewest rows for a thread to take, so that no more than a few fetch any one cache line."""
    return max(1, min(inner, simd.VECTOR_BYTES // itemsize) // 2)


def batch_bytes(length: int, inner: int) -> int:
    """The most that `contiguous_rows` holds at once."""
    return 0 if inner == 1 else max(BATCH_BYTES, simd.VECTOR_BYTES * length)


def contiguous_rows(x: np.ndarray, start: int, stop: int) -> Iterator[tuple[int, np.ndarray]]:
    """Batches of the rows that run along axis 1 of `x`, each with its first row's number."""
    outer, length, inner = x.shape
    if inner == 1:
        yield start, x.reshape(outer, length)[start:stop]
        return
    size = batch_bytes(length, inner) // (length * x.itemsize)
    buffer = np.empty((min(size, stop - start), length), x.dtype)
    for first in range(start, stop, size):
        rows = buffer[: stop - first]
        gather(x.ravel(), inner, first, rows)
        yield first, rows


@loop
def gather(x: np.ndarray, inner: int, first: int, rows: np.ndarray) -> None:
    count, length = rows.shape
    done = 0
    while done < count:
        slab, column = divmod(first + done, inner)
        width = min(count - done, inner - column)
        origin = slab * length * inner + column
        for step in range(0, length - STEP + 1, STEP):
            for k in range(width):
                if not k % simd.lanes(x):
                    for j in range(step + 2 * STEP, step + 3 * STEP):
                        simd.prefetch(x, origin + j * inner + k)
                for j in range(STEP):
                    value = half.load(x, origin + (step + j) * inner + k)
                    half.store(rows[done + k], step + j, value)
        for j in range(length - length % STEP, length):
            for k in range(width):
                rows[done + k, j] = x[origin + j * inner + k]
        done += width

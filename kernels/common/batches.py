"""Runs a CPU function of contiguous rows along any axis, in batches that stay in the cache."""

from collections.abc import Callable
from typing import Any

import numpy as np

import opframe

from .columns import gather
from .keys import as_bits

# A batch has about this many elements, in or out.
BATCH = 1 << 17
# Neighbouring columns share cache lines, so this many are copied together.
MIN_COLUMNS = 16
# The copies and tables for one element, and what those of all threads may take together.
ELEMENT_BYTES, SCRATCH_BYTES = 24, 48 << 20


def map_rows(
    ctx: opframe.CPUContext,
    fill: Callable[..., Any],
    shape: tuple[int, int, int],
    out: np.ndarray,
    *inputs: np.ndarray | None,
) -> bool:
    """Have `fill(out_rows, *input_rows)` write 2-D batches, and say if any call gave a true value.

    The inputs are (outer, length, inner) and not empty, and `out` is (outer, any, inner).
    """
    outer, length, inner = shape
    out = out.reshape(outer, -1, inner)
    size = max(length, out.shape[1])
    most = max(1, SCRATCH_BYTES // (ELEMENT_BYTES * size))
    rows = max(BATCH // size, min(inner, MIN_COLUMNS, most))
    # A batch is whole slabs, or some columns of one.
    slabs, columns = max(rows // inner, 1), min(rows, inner)
    across = -(-inner // columns)

    def rows_of(array: np.ndarray, first: int, count: int) -> np.ndarray:
        if inner == 1:
            return array.reshape(outer, length)[first : first + count]
        copy = np.empty((count, length), array.dtype)
        gather(as_bits(array.reshape(-1)), inner, first, as_bits(copy))
        return copy

    def run(start: int, stop: int) -> bool:
        found = False
        for batch in range(start, stop):
            slab, column = batch // across * slabs, batch % across * columns
            target = out[slab : slab + slabs, :, column : column + columns].swapaxes(1, 2)
            first, count = slab * inner + column, target.shape[0] * target.shape[1]
            given = [None if a is None else rows_of(a, first, count) for a in inputs]
            results = target if inner == 1 else np.empty(target.shape, out.dtype)
            found |= bool(fill(results.reshape(count, out.shape[1]), *given))
            if results is not target:
                target[...] = results
        return found

    batches = -(-outer // slabs) * across
    return any(ctx.parallel_for(run, batches, grain=-(-batches // max(most // rows, 1))))

"""Runs a CPU function of contiguous rows along any axis, in batches that stay in the cache."""

from collections.abc import Callable
from typing import Any

import numpy as np

import opframe

from .simd import VECTOR_BYTES

# A batch has about this many elements, in or out.
BATCH = 1 << 17
# The copies and tables for one element, and what those of all threads may take together.
ELEMENT_BYTES, SCRATCH_BYTES = 24, 48 << 20


def map_rows(
    ctx: opframe.CPUContext,
    fill: Callable[..., Any],
    shape: tuple[int, int, int],
    out: np.ndarray,
    *inputs: np.ndarray | None,
) -> bool:
    """Call `fill(out_rows, *input_rows)` on 2-D batches, and say if any call gave a true value.

    The inputs are (outer, length, inner) and not empty. `out` is (outer, any, inner), and zero.
    """
    outer, length, inner = shape
    out = out.reshape(outer, -1, inner)
    arrays = [None if array is None else array.reshape(shape) for array in inputs]
    size = max(length, out.shape[1])
    most = max(1, SCRATCH_BYTES // (ELEMENT_BYTES * size))
    # Neighbouring columns share cache lines, so they are copied together.
    rows = max(BATCH // size, min(inner, VECTOR_BYTES // 4, most))
    slabs, columns = max(rows // inner, 1), min(rows, inner)
    across = -(-inner // columns)

    def run(start: int, stop: int) -> bool:
        found = False
        for batch in range(start, stop):
            slab, column = batch // across * slabs, batch % across * columns
            part = np.s_[slab : slab + slabs, :, column : column + columns]
            given = [None if a is None else as_rows(a[part]) for a in arrays]
            target = out[part].swapaxes(1, 2)
            results = target if inner == 1 else np.zeros(target.shape, out.dtype)
            count = target.shape[0] * target.shape[1]
            found |= bool(fill(results.reshape(count, out.shape[1]), *given))
            if results is not target:
                target[...] = results
        return found

    batches = -(-outer // slabs) * across
    return any(ctx.parallel_for(run, batches, grain=-(-batches // max(most // rows, 1))))


def as_rows(block: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(block.swapaxes(1, 2)).reshape(-1, block.shape[1])

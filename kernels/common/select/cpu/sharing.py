"""Sharing rows out among threads, within the scratch that a call may use."""

from collections.abc import Callable

import numpy as np

import opframe

from ...columns import batch_bytes, contiguous_rows, least_share

# Elements that are worth waking a thread for.
GRAIN = 1 << 15
# A call's scratch is at most this many bytes, or this many times its input.
MAX_SCRATCH = 60 << 20
MAX_SCRATCH_PER_INPUT = 3.75


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba would compile a loop twice, for arrays that are and for those that are not."""
    view = array.view()
    view.flags.writeable = False
    return view


def scratch_limit(x: np.ndarray) -> int:
    """What the threads may allocate in all, besides their copies of columns."""
    if x.shape[2] == 1:
        return max(MAX_SCRATCH, int(MAX_SCRATCH_PER_INPUT * x.nbytes))
    return max(MAX_SCRATCH - x.nbytes, int((MAX_SCRATCH_PER_INPUT - 1) * x.nbytes))


def for_rows(
    ctx: opframe.CPUContext,
    x: np.ndarray,
    work: Callable[[int, np.ndarray], None],
    scratch: int,
) -> None:
    """Call `work(first, rows)` on contiguous batches of the rows along axis 1 of `x`.

    `first` is the number of the batch's first row, and `work` allocates `scratch` bytes.
    """

    def work_on_range(start: int, stop: int) -> None:
        for first, rows in contiguous_rows(x, start, stop):
            work(first, read_only(rows))

    outer, length, inner = x.shape
    if x.size < GRAIN and inner == 1:
        work(0, read_only(x[..., 0]))
        return
    count, threads = outer * inner, scratch_limit(x) // scratch
    if length < GRAIN:
        threads = MAX_SCRATCH // (scratch + batch_bytes(length, inner))
    grain = max(GRAIN // length, least_share(inner, x.itemsize), -(-count // max(threads, 1)))
    ctx.parallel_for(work_on_range, count, grain=grain)

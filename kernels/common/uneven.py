"""Shares out a CPU loop whose items differ in cost, so that their order does not matter.

With one range a thread, a stretch of costly items would fall to one thread. Here the items are cut
into rounds, and in each round every thread gets a piece.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import opframe

# More would share more evenly, but each piece has to find its start.
ROUNDS = 8
# The threads' places shift by this share each round, with which no period in the data keeps step.
GOLDEN_RATIO = 0.618


def parallel_pieces(
    ctx: opframe.CPUContext, fn: Callable[..., None], n: int, *args: Any, grain: int
) -> None:
    """Calls `fn(start, stop, pieces, *args)`, giving each thread at least `grain` of `n` items.

    For each i in [start, stop), `fn` does the items from pieces[i, 0] up to pieces[i, 1].
    """
    threads = 1 if n < 2 * grain else min(ctx.threads, n // grain)
    pieces = cut(n, threads)
    ctx.parallel_for(fn, len(pieces), pieces, *args, grain=ROUNDS)


@functools.lru_cache(maxsize=64)
def cut(n: int, threads: int) -> np.ndarray:
    """The first thread's pieces, then the second's, and so on. A piece may be empty."""
    if threads == 1:
        return np.array([[0, n]], np.int64)
    thread, rounds = np.arange(threads)[:, None], np.arange(ROUNDS)
    shifts = (rounds * GOLDEN_RATIO * threads).astype(np.int64)
    numbers = (rounds * threads + (thread + shifts) % threads).reshape(-1, 1)
    return (numbers + np.arange(2)) * n // (threads * ROUNDS)

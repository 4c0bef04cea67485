"""Counting one-byte values on the CPU, where no value can lie outside the table."""

import numpy as np

import opframe
from opframe import half

from . import simd
from .loops import loop

BYTES = 256
# Elements that are worth waking a thread for.
GRAIN = 1 << 17
# Each byte of a word has a table of its own, so equal neighbours do not wait for each other. The
# tables are a little over 1 KiB apart, so that one value's counters fall in different cache sets.
WORD, STRIDE = 8, BYTES + 16
COUNTERS = WORD * STRIDE
# Counters have 32 bits, and are emptied after this many words.
MAX_WORDS = 1 << 28
COUNTER = np.empty(0, np.uint32)


def count_bytes(ctx: opframe.CPUContext, x: np.ndarray) -> np.ndarray:
    """How often each of the 256 bytes is in `x`. Any byte but 0 of a bool counts as 1."""
    count = count_flags if x.dtype.kind == "b" else count_range
    if len(x) < 2 * GRAIN:
        return count(0, len(x), x)
    return np.add.reduce(ctx.parallel_for(count, len(x), x, grain=GRAIN))


def count_flags(start: int, stop: int, x: np.ndarray) -> np.ndarray:
    counts, true = np.zeros(BYTES, np.int64), np.count_nonzero(x[start:stop])
    counts[:2] = stop - start - true, true
    return counts


def count_range(start: int, stop: int, x: np.ndarray) -> np.ndarray:
    counts = np.zeros(BYTES, np.int64)
    add_bytes(x[start:stop].view(np.uint8), counts, COUNTER)
    return counts


@loop
def add_bytes(x: np.ndarray, counts: np.ndarray, like: np.ndarray) -> None:
    tables, tail = simd.scratch(like, COUNTERS), len(x) - len(x) % WORD
    for first in range(0, tail, WORD * MAX_WORDS):
        for i in range(COUNTERS):
            half.store(tables, i, 0)
        for i in range(first, min(first + WORD * MAX_WORDS, tail), WORD):
            for k in range(WORD):
                slot = k * STRIDE + half.load(x, i + k)
                half.store(tables, slot, half.load(tables, slot) + 1)
        for k in range(WORD):
            for byte in range(BYTES):
                half.store(
                    counts, byte, half.load(counts, byte) + half.load(tables, k * STRIDE + byte)
                )
    for i in range(tail, len(x)):
        counts[x[i]] += 1

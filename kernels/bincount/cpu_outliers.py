"""Finds the few values that lie outside a guessed table."""

import numpy as np

import opframe
from opframe import half

from ..common.loops import loop

# With more than one outlier in so many elements, counting everything again is as quick.
ELEMENTS_PER_OUTLIER = 64
# Their positions, values and weights are copied, which takes up to 24 MiB.
MAX_OUTLIERS = 1 << 20
# Elements that are tested together, in vectors. A block with no outlier is not read again.
BLOCK = 256
# Blocks that are worth waking a thread for.
GRAIN = 512


def find_outliers(ctx: opframe.CPUContext, x: np.ndarray, bins: int) -> np.ndarray | None:
    """The positions of the values outside [0, bins), in order. None if they are too many."""
    counts = np.empty(-(-len(x) // BLOCK), np.int16)
    ctx.parallel_for(count_outliers, len(counts), x, bins, counts, grain=GRAIN)
    total = int(counts.sum())
    if total > min(len(x) // ELEMENTS_PER_OUTLIER, MAX_OUTLIERS):
        return None
    blocks, positions = np.flatnonzero(counts), np.empty(total, np.intp)
    places = counts[blocks].cumsum() - counts[blocks]
    ctx.parallel_for(list_outliers, len(blocks), x, bins, blocks, places, positions, grain=GRAIN)
    return positions


@loop
def count_outliers(start: int, stop: int, x: np.ndarray, bins: int, counts: np.ndarray) -> None:
    for block in range(start, stop):
        found = 0
        for i in range(block * BLOCK, min((block + 1) * BLOCK, len(x))):
            found += int(np.uint64(half.load(x, i)) >= np.uint64(bins))
        counts[block] = found


@loop
def list_outliers(
    start: int,
    stop: int,
    x: np.ndarray,
    bins: int,
    blocks: np.ndarray,
    places: np.ndarray,
    positions: np.ndarray,
) -> None:
    for j in range(start, stop):
        place = places[j]
        for i in range(blocks[j] * BLOCK, min((blocks[j] + 1) * BLOCK, len(x))):
            if np.uint64(half.load(x, i)) >= np.uint64(bins):
                positions[place] = i
                place += 1

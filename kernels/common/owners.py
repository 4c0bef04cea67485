"""Shares out a table too large to copy for each thread, so that every bin has one owner.

A few threads each take a range of bins and pick its values out of all of them. For more threads,
the values are first sorted into groups by their bins, a slab at a time, and each thread takes whole
groups, so that the work does not grow. Either way, a bin's values keep their order.
"""

from collections.abc import Callable

import numpy as np

import opframe
from opframe import half

from .loops import loop, subroutine

# Picking is done in vectors, so this many threads all read every value for less than a sort costs.
MAX_READERS = 4
# The values that are sorted at a time take this much, with their weights.
SLAB_BYTES = 1 << 24
# Elements that are worth waking a thread for, when each misses the cache.
PIECE = 1 << 15
# Stripes of this many bins are dealt to the groups in turn, so that a busy range is shared too.
STRIPE_BITS, GROUPS = 12, 64

# visit(x, weights, low, table, *more) takes the values in [low, low + len(table)), and counts them.
# The arrays of `more` have an element for each bin.
Visit = Callable[..., int]


def visit_by_owner(
    ctx: opframe.CPUContext,
    visit: Visit,
    x: np.ndarray,
    weights: np.ndarray | None,
    low: int,
    table: np.ndarray,
    *more: np.ndarray,
) -> int:
    """As one call of `visit`, on many threads."""
    threads = 1 if len(x) < 2 * PIECE else ctx.threads
    if threads == 1:
        return visit(x, weights, low, table, *more)
    if threads <= MAX_READERS:

        def visit_range(start: int, stop: int) -> int:
            return visit(x, weights, low + start, table[start:stop], *(m[start:stop] for m in more))

        return sum(ctx.parallel_for(visit_range, len(table), grain=1 << STRIPE_BITS))
    step = SLAB_BYTES // (x.itemsize + (0 if weights is None else weights.itemsize))
    grouped = np.empty(min(len(x), step), x.dtype)
    moved = None if weights is None else np.empty(len(grouped), weights.dtype)

    def visit_groups(start: int, stop: int, edges: np.ndarray) -> int:
        own = slice(*edges[edges.searchsorted([start, stop])])
        return visit(grouped[own], None if moved is None else moved[own], low, table, *more)

    visited = 0
    for first in range(0, len(x), step):
        slab = x[first : first + step]
        terms = None if weights is None else weights[first : first + step]
        places = np.zeros((-(-len(slab) // PIECE), GROUPS + 1), np.intp)
        ctx.parallel_for(count_groups, len(places), slab, low, len(table), places)
        edges = assign_places(places)
        ctx.parallel_for(move, len(places), slab, terms, low, len(table), places, grouped, moved)
        visited += sum(ctx.parallel_for(visit_groups, int(edges[-1]), edges, grain=PIECE))
    return visited


@subroutine
def group_of(value: int, low: int, bins: int) -> np.uint64:
    """A value outside the table is in a spare group at the end."""
    slot = np.uint64(value) - np.uint64(low)
    group = (slot >> np.uint64(STRIPE_BITS)) % np.uint64(GROUPS)
    return group if slot < np.uint64(bins) else np.uint64(GROUPS)


@loop
def count_groups(
    start: int, stop: int, x: np.ndarray, low: int, bins: int, counts: np.ndarray
) -> None:
    for piece in range(start, stop):
        own = counts[piece]
        for i in range(piece * PIECE, min((piece + 1) * PIECE, len(x))):
            own[group_of(half.load(x, i), low, bins)] += 1


def assign_places(counts: np.ndarray) -> np.ndarray:
    """Replace each piece's count of each group with its first place. Give each group's first."""
    by_group = counts.T.ravel()
    counts.T[:] = (by_group.cumsum() - by_group).reshape(counts.T.shape)
    return counts[0].copy()


@loop
def move(
    start: int,
    stop: int,
    x: np.ndarray,
    weights: np.ndarray | None,
    low: int,
    bins: int,
    places: np.ndarray,
    grouped: np.ndarray,
    moved: np.ndarray | None,
) -> None:
    for piece in range(start, stop):
        own = places[piece]
        for i in range(piece * PIECE, min((piece + 1) * PIECE, len(x))):
            value = half.load(x, i)
            group = group_of(value, low, bins)
            place = np.uint64(own[group])
            own[group] += 1
            grouped[place] = value
            if weights is not None and moved is not None:
                moved[place] = weights[np.uint64(i)]

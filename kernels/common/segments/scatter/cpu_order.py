"""A stable sort of rows by their ids, on the CPU."""

from collections.abc import Callable

import numpy as np

import opframe
from opframe.half import load, store

from ...loops import loop
from ..cpu_routes import count_rows, flat_ids, slot_of
from ..routes import Routes

# With more slots than this for each row, NumPy's sort is quicker than counting.
MAX_COUNTED_SLOTS_PER_ROW = 2
# Ids that take a thread long enough to be worth waking it twice.
GRAIN = 1 << 15


def group_by_id(ctx: opframe.CPUContext, routes: Routes) -> tuple[np.ndarray, np.ndarray]:
    """The rows' slots in ascending order, and the row of each. Rows with bad ids are left out."""
    ids, length, slots, wrap = flat_ids(routes.ids), routes.length, routes.slots, routes.wrap
    keys = np.empty(length, np.int64)
    if slots <= MAX_COUNTED_SLOTS_PER_ROW * length:
        order = counting_sort(ctx, ids, wrap, slots, keys)
    elif (row_bits := length.bit_length()) + slots.bit_length() < 64:
        list_slots(ids, wrap, slots, keys)
        order = keys << row_bits | np.arange(length)
        order.sort()  # Only the unstable sort is vectorised.
        np.right_shift(order, row_bits, out=keys)
        order &= (1 << row_bits) - 1
    else:
        list_slots(ids, wrap, slots, keys)
        order = keys.argsort(kind="stable")
        keys = keys[order]
    good = keys.searchsorted(slots)
    return keys[:good], order[:good]


def counting_sort(
    ctx: opframe.CPUContext, ids: np.ndarray, wrap: int, slots: int, keys: np.ndarray
) -> np.ndarray:
    """Each thread counts a piece of the ids, and then moves it to where all the counts say."""
    length = len(ids)
    pieces = min(ctx.threads, length // max(GRAIN, slots)) or 1
    places, order = np.zeros((pieces, slots + 1), np.int64), np.empty(length, np.int64)

    def for_pieces(start: int, stop: int, step: Callable[..., None], *more: np.ndarray) -> None:
        for piece in range(start, stop):
            rows = length * piece // pieces, length * (piece + 1) // pieces
            step(*rows, ids, wrap, places[piece], *more)

    ctx.parallel_for(for_pieces, pieces, count_rows)
    assign_places(places, keys)
    ctx.parallel_for(for_pieces, pieces, place_rows, order)
    return order


@loop
def list_slots(ids: np.ndarray, wrap: int, slots: int, keys: np.ndarray) -> None:
    for row in range(len(ids)):
        store(keys, row, slot_of(ids, row, wrap, slots))


@loop
def assign_places(counts: np.ndarray, keys: np.ndarray) -> None:
    """Replace each piece's count of each slot with its first place, and write the sorted keys."""
    place = 0
    for slot in range(counts.shape[1]):
        begin = place
        for piece in range(counts.shape[0]):
            counts[piece, slot], place = place, place + counts[piece, slot]
        for i in range(begin, place):
            store(keys, i, slot)


@loop
def place_rows(
    start: int, stop: int, ids: np.ndarray, wrap: int, places: np.ndarray, order: np.ndarray
) -> None:
    slots = len(places) - 1
    for row in range(start, stop):
        slot = slot_of(ids, row, wrap, slots)
        place = load(places, slot)
        store(places, slot, place + 1)
        store(order, place, row)

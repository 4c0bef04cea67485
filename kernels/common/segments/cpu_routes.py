"""Reading and checking `Routes` on the CPU."""

from typing import Any

import numpy as np

import opframe
from opframe import half
from opframe.half import load

from ..ids import UINT64
from ..loops import loop, subroutine
from .pools import read_as
from .routes import Routes

# Ids that take a thread long enough to be worth waking it.
ID_GRAIN = 1 << 17


def flat_ids(ids: opframe.Tensor) -> np.ndarray:
    """uint64 comes as int64, as Numba makes floats of sums that mix the two."""
    flat = ids.data.ravel()
    return flat.view(np.int64) if ids.dtype == UINT64 else flat


def flat_values(tensor: opframe.Tensor, pool: int) -> np.ndarray:
    flat, dtype = tensor.data.ravel(), tensor.dtype
    return flat.view(read_as(dtype, pool)) if dtype.kind in "cu" else half.view(flat)


def as_bytes(tensor: opframe.Tensor) -> np.ndarray:
    return tensor.data.reshape(-1).view(np.uint8)


@subroutine
def wrapped(ids: np.ndarray, row: int, wrap: int) -> Any:
    """The slot that a row belongs to, unless its id is bad. It takes no branch."""
    given = np.int64(load(ids, row))
    return given + (given >> 63 & wrap)


@subroutine
def slot_of(ids: np.ndarray, row: int, wrap: int, slots: int) -> Any:
    """`wrapped`, or `slots` for a bad id."""
    return np.int64(min(np.uint64(wrapped(ids, row, wrap)), np.uint64(slots)))


@loop
def first_bad_row(start: int, stop: int, ids: np.ndarray, wrap: int, slots: int) -> int:
    """-1 if there is none."""
    largest = 0
    for row in range(start, stop):
        largest = max(largest, slot_of(ids, row, wrap, slots))
    for row in range(start, stop if largest == slots else start):
        if slot_of(ids, row, wrap, slots) == slots:
            return row
    return -1


def check_ids(ctx: opframe.CPUContext, routes: Routes) -> None:
    """Report the first bad id, if there is one."""
    arguments = flat_ids(routes.ids), routes.wrap, routes.slots
    for row in ctx.parallel_for(first_bad_row, routes.length, *arguments, grain=ID_GRAIN):
        if row >= 0:
            return ctx.report(routes.bad_id, routes.ids.data.reshape(-1)[row], routes.slots)


@loop
def count_rows(start: int, stop: int, ids: np.ndarray, wrap: int, counts: np.ndarray) -> None:
    """Add up how many rows each slot has. `counts` has one more place, for the bad ids."""
    slots = len(counts) - 1
    for row in range(start, stop):
        counts[np.uint64(slot_of(ids, row, wrap, slots))] += 1

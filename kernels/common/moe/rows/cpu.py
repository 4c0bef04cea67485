"""Moving rows between token order and expert order, on the CPU. Threads share out the tokens."""

from typing import Any

import numpy as np

import opframe
from opframe import half

from ...loops import loop
from ...uneven import parallel_pieces
from ..cpu_ids import number_at
from ..rules import BAD_SLOT, REPEATED_SLOT

# Moving fewer bytes than this takes less time than waking a thread.
MIN_BYTES_PER_THREAD = 1 << 19
# The columns that are summed at a time, so that the sums stay in the first-level cache.
SUM_COLUMNS = 2048


def grain(matrix: opframe.Tensor, rows_per_item: int) -> int:
    """The fewest items worth a thread."""
    row_bytes = max(matrix.shape[1] * matrix.dtype.itemsize, 16)
    return MIN_BYTES_PER_THREAD // (row_bytes * max(rows_per_item, 1)) + 1


def scatter(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    slots: opframe.Tensor,
    weights: opframe.Tensor | None,
    y: opframe.Tensor,
) -> None:
    """y[slots[s, j]] = weights[s, j] * x[s], and the other rows are zero."""
    tokens, k = slots.shape
    rows = y.shape[0]
    taken = ctx.zeros((-(-rows // 8),), "uint8").data
    _check(ctx, slots, rows, taken)
    y_bytes = y.data.view(np.uint8)
    if weights is None:
        x_bytes = x.data.view(np.uint8)
        parallel_pieces(ctx, _copy, tokens, x_bytes, slots.data, y_bytes, grain=grain(y, k))
    else:
        arrays = (half.view(tensor.data) for tensor in (x, slots, weights, y))
        parallel_pieces(ctx, _scale, tokens, *arrays, sum_zero(y), grain=grain(y, k))
    ctx.parallel_for(_zero, rows, taken, y_bytes, grain=grain(y, 1))


def gather(
    ctx: opframe.CPUContext,
    y: opframe.Tensor,
    slots: opframe.Tensor,
    weights: opframe.Tensor | None,
    out: opframe.Tensor,
) -> None:
    """out[s] = the sum over j of weights[s, j] * y[slots[s, j]]."""
    tokens, k = slots.shape
    _check(ctx, slots, y.shape[0], np.empty(0, np.uint8))
    rows, sums = (t.data.view(t.data.real.dtype) for t in (y, out))  # A complex number is two.
    scales = np.empty((0, 0), rows.dtype) if weights is None else weights.data
    arrays = map(half.view, (rows, slots.data, scales, sums))
    parallel_pieces(ctx, _sum, tokens, *arrays, sum_zero(rows), grain=grain(y, k))


def sum_zero(matrix: opframe.Tensor | np.ndarray) -> Any:
    """Tells a compiled loop which type to sum the rows in."""
    return half.accumulator(matrix.dtype).type(0)


def _check(ctx: opframe.CPUContext, slots: opframe.Tensor, rows: int, taken: np.ndarray) -> None:
    bad, repeated = _mark(slots.data.reshape(-1), rows, taken)
    if bad != -1:
        ctx.report(BAD_SLOT, bad, rows)
    elif repeated != -1:
        ctx.report(REPEATED_SLOT, repeated)


@loop
def _mark(slots: np.ndarray, rows: int, taken: np.ndarray) -> tuple[int, int]:
    """Sets the slots' bits, if `taken` has any. Returns a bad slot and a repeated one, or -1s."""
    bad = repeated = -1
    for i in range(len(slots)):
        slot = number_at(slots, i)
        if slot < -1 or slot >= rows:
            bad = slot
        elif slot >= 0 and len(taken):
            bit = 1 << (slot & 7)
            if taken[slot >> 3] & bit:
                repeated = slot
            taken[slot >> 3] |= bit
    return bad, repeated


@loop
def _zero(start: int, stop: int, taken: np.ndarray, y: np.ndarray) -> None:
    for row in range(start, stop):
        if not taken[row >> 3] & 1 << (row & 7):
            y[row] = 0


@loop
def _copy(
    start: int, stop: int, pieces: np.ndarray, x: np.ndarray, slots: np.ndarray, y: np.ndarray
) -> None:
    for piece in range(start, stop):
        for token in range(pieces[piece, 0], pieces[piece, 1]):
            source = x[token]
            for slot in slots[token]:
                if 0 <= slot < len(y):
                    target = y[slot]
                    for column in range(len(source)):
                        target[column] = source[column]


@loop
def _scale(
    start: int,
    stop: int,
    pieces: np.ndarray,
    x: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    y: np.ndarray,
    zero: Any,
) -> None:
    for piece in range(start, stop):
        for token in range(pieces[piece, 0], pieces[piece, 1]):
            source = x[token]
            for j in range(slots.shape[1]):
                if 0 <= slots[token, j] < len(y):
                    target, weight = y[slots[token, j]], type(zero)(half.load(weights[token], j))
                    for column in range(len(source)):
                        half.store(target, column, weight * half.load(source, column))


@opframe.jit
def _sum(
    start: int,
    stop: int,
    pieces: np.ndarray,
    y: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    zero: Any,
) -> None:
    sums = np.empty(SUM_COLUMNS, type(zero))
    for piece in range(start, stop):
        for token in range(pieces[piece, 0], pieces[piece, 1]):
            for first in range(0, out.shape[1], SUM_COLUMNS):
                target = out[token][first : first + SUM_COLUMNS]
                for column in range(len(target)):
                    sums[column] = 0
                for j in range(slots.shape[1]):
                    if 0 <= slots[token, j] < len(y):
                        source = y[slots[token, j]][first:]
                        weight = type(zero)(half.load(weights[token], j) if len(weights) else 1)
                        for column in range(len(target)):
                            sums[column] += weight * half.load(source, column)
                for column in range(len(target)):
                    half.store(target, column, sums[column])

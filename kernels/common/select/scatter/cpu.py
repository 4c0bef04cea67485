import numpy as np

import opframe
from opframe import half
from opframe.half import load, store

from ...loops import loop, subroutine
from .. import Rows
from ..axes import BAD_INDEX
from . import Sources

# Gradients that are worth waking a thread for, as each may miss the cache.
GRAIN = 1 << 14
FREE = -1
# Odd, and 2^64 over the golden ratio: its products' top bits scatter evenly spaced positions.
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def put(
    ctx: opframe.CPUContext,
    out_grad: opframe.Tensor,
    indices: opframe.Tensor,
    rows: Rows,
    x_grad: opframe.Tensor,
) -> None:
    bits, lines = f"u{x_grad.dtype.itemsize}", out_grad.size // rows.inner
    arrays = flat(out_grad).view(bits), flat(indices), flat(x_grad).view(bits)
    sizes, grain = (lines // rows.outer, rows.length, rows.inner), -(-GRAIN // rows.inner)
    for bad in filter(None, ctx.parallel_for(put_lines, lines, *arrays, *sizes, grain=grain)):
        ctx.report(BAD_INDEX, bad, rows.length)


def flat(tensor: opframe.Tensor) -> np.ndarray:
    return tensor.data.reshape(-1)


@loop
def put_lines(
    start: int,
    stop: int,
    out_grad: np.ndarray,
    indices: np.ndarray,
    x_grad: np.ndarray,
    k: int,
    length: int,
    inner: int,
) -> int:
    """A line is `inner` gradients. Gives an index that is out of range, or 0 if there is none."""
    (outer, place), bad = divmod(start, k), 0
    for line in range(start, stop):
        for column in range(inner):
            i = line * inner + column
            index = load(indices, i)
            if 0 <= index < length:
                store(x_grad, (outer * length + index) * inner + column, load(out_grad, i))
            else:
                bad = index
        place += 1
        if place == k:
            outer, place = outer + 1, 0
    return bad


def part_ties(ctx: opframe.CPUContext, x: opframe.Tensor, rows: Rows, sources: Sources) -> None:
    arrays = half.view(flat(x)), *(flat(array) for array in sources if array is not None)
    sizes, grain = (rows.outer * rows.inner, rows.length, rows.inner), -(-GRAIN // rows.length)
    ctx.parallel_for(move_to_last, sources.lower.size, *arrays, *sizes, grain=grain)


@loop
def move_to_last(
    start: int,
    stop: int,
    x: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    fractions: np.ndarray,
    count: int,
    length: int,
    inner: int,
) -> None:
    for i in range(start, stop):
        if load(lower, i) == load(upper, i) and load(fractions, i) > 0:
            outer, column = divmod(i % count, inner)
            first, last = outer * length * inner + column, length - 1
            value = load(x, first + load(lower, i) * inner)
            while last > load(lower, i) and load(x, first + last * inner) != value:
                last -= 1
            store(upper, i, last)


def share_out(
    ctx: opframe.CPUContext,
    out_grad: opframe.Tensor,
    sources: Sources,
    x: opframe.Tensor | None,
    rows: Rows,
    x_grad: opframe.Tensor,
) -> None:
    count = rows.outer * rows.inner
    results = out_grad.size // count
    # An empty array stands for an absent one, so that one loop is compiled for each dtype.
    arrays = (
        flat(out_grad).astype(half.accumulator(out_grad.dtype), copy=False),
        flat(sources.lower),
        flat(sources.lower if sources.upper is None else sources.upper),
        np.empty(0) if sources.fractions is None else flat(sources.fractions),
        half.view(np.empty(0, x_grad.dtype) if x is None else flat(x)),
        half.view(flat(x_grad)),
    )

    def share_range(start: int, stop: int) -> int:
        slots = 1 << (4 * results - 1).bit_length()
        table = np.full(slots, FREE), np.zeros(slots)
        return share_rows(start, stop, *arrays, *table, count, rows.length, rows.inner)

    for bad in filter(None, ctx.parallel_for(share_range, count, grain=-(-GRAIN // results))):
        ctx.report(BAD_INDEX, bad, rows.length)


@loop
def share_rows(
    start: int,
    stop: int,
    out_grad: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    fractions: np.ndarray,
    x: np.ndarray,
    x_grad: np.ndarray,
    positions: np.ndarray,
    sums: np.ndarray,
    count: int,
    length: int,
    inner: int,
) -> int:
    """Sum a row's shares in a hash table of `positions` and `sums`, and then empty it into the row.

    Gives an index that is out of range, or 0 if there is none.
    """
    bad = 0
    for row in range(start, stop):
        for i in range(row, len(out_grad), count):
            below, above, t = load(lower, i), load(upper, i), 0.0
            if not 0 <= below < length:
                bad = below
                continue
            if above != below:
                t = load(fractions, i) if len(fractions) else 0.5
                add(positions, sums, above, load(out_grad, i) * t)
            add(positions, sums, below, load(out_grad, i) * (1 - t))
        first = row // inner * length * inner + row % inner
        for slot in range(len(positions)):
            if load(positions, slot) != FREE:
                at = first + load(positions, slot) * inner
                if not len(x) or load(x, at) == load(x, at):
                    store(x_grad, at, load(sums, slot))
                store(positions, slot, FREE)
                store(sums, slot, 0.0)
    return bad


@subroutine
def add(positions: np.ndarray, sums: np.ndarray, position: int, share: float) -> None:
    mask = len(positions) - 1
    slot = np.int64(np.uint64(position) * MULTIPLIER >> np.uint64(32)) & mask
    while load(positions, slot) != FREE and load(positions, slot) != position:
        slot = (slot + 1) & mask
    store(positions, slot, position)
    store(sums, slot, load(sums, slot) + share)

"""The CPU steps of repeat_interleave_with_tensor_index."""

import numpy as np

import opframe
from opframe.half import load, store

from ..common.loops import loop, subroutine
from ..common.take.cpu import GRAIN, as_bits, in_words, take, take_rows
from ..common.uneven import parallel_pieces
from .meta import TOO_MANY, checked_total, signed

# Only each tile's place in the output is stored. A thread walks from there to its own.
TILE = 4096
# Writing this many copies, needed or not, is cheaper than a mispredicted loop over a small count.
FEW = 8
# The sources of this many rows are listed at a time, which takes 32 MiB.
MAX_LISTED_ROWS = 1 << 22


def add_up(
    ctx: opframe.CPUContext, repeats: opframe.Tensor, rows: int | None, mismatch: str
) -> tuple[np.ndarray, int]:
    """Where each tile of `repeats` starts in the output, and its rows: the total if not given.

    `mismatch` is what to say if they are given, and wrong.
    """
    counts = flat_counts(repeats)
    tiles = -(-counts.size // TILE)
    offsets = np.zeros(tiles + 1, np.int64)
    lowest = min(ctx.parallel_for(add_up_tiles, tiles, counts, offsets[1:], grain=GRAIN // TILE))
    if lowest < 0:
        ctx.report(signed(repeats.dtype)[1], lowest)
    total = accumulate(offsets)
    if rows is not None and total != rows:
        ctx.report(mismatch, total, rows)
    return offsets, checked_total(total if rows is None else rows)


def flat_counts(repeats: opframe.Tensor) -> np.ndarray:
    return repeats.data.reshape(-1).view(signed(repeats.dtype)[0])


def expand(
    ctx: opframe.CPUContext,
    x: opframe.Tensor | None,
    repeats: opframe.Tensor,
    offsets: np.ndarray,
    out: opframe.Tensor,
    skipped: int = 0,
) -> None:
    """Fill `out` with the repeated elements of `x`, or with no `x` with their positions.

    The first `skipped` of them are left out.
    """
    arrays = None if x is None else as_bits(x), flat_counts(repeats), offsets, as_bits(out)
    parallel_pieces(ctx, expand_pieces, out.size, *arrays, skipped, grain=GRAIN)


def repeat_slices(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    repeats: opframe.Tensor,
    offsets: np.ndarray,
    out: opframe.Tensor,
    rows: int,
    inner: int,
) -> None:
    """List the slice of `x` that each of the output's `rows` repeats, and gather those."""
    length, grain, width = repeats.size, -(-GRAIN // inner), in_words(x, inner)
    for first in range(0, rows, MAX_LISTED_ROWS):
        listed = min(rows - first, MAX_LISTED_ROWS)
        sources = ctx.empty(listed, "int64")
        expand(ctx, None, repeats, offsets, sources, first)
        if listed == rows:
            return take(ctx, x, sources, out, length, rows, inner)
        matrices = as_bits(x).reshape(-1, length * width), as_bits(out).reshape(-1, rows * width)
        for source, target in zip(*matrices, strict=True):
            arrays = source, sources.data, target[first * width :]
            ctx.parallel_for(take_rows, listed, *arrays, length, listed, width, grain=grain)
        del sources, arrays  # before the next are allocated


@loop
def add_up_tiles(start: int, stop: int, counts: np.ndarray, sums: np.ndarray) -> int:
    """Fill in each tile's sum, and return the lowest count if one is negative."""
    lowest = 0
    for tile in range(start, stop):
        total = 0
        for i in range(tile * TILE, min((tile + 1) * TILE, len(counts))):
            lowest = min(lowest, load(counts, i))
            total += max(min(load(counts, i), TOO_MANY), 0)
        sums[tile] = total
    return lowest


@loop
def accumulate(sums: np.ndarray) -> int:
    for i in range(1, len(sums)):
        sums[i] = min(sums[i - 1] + sums[i], TOO_MANY)
    return sums[-1]


@loop
def expand_pieces(
    start: int,
    stop: int,
    pieces: np.ndarray,
    x: np.ndarray | None,
    counts: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
    skipped: int,
) -> None:
    for piece in range(start, stop):
        first, end = pieces[piece, 0], pieces[piece, 1]
        while first < end:
            first = expand_tile(first, end, x, counts, offsets, out, skipped)


@subroutine
def expand_tile(
    start: int,
    stop: int,
    x: np.ndarray | None,
    counts: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
    skipped: int,
) -> int:
    """Fills `out` from `start` to the end of its tile's share or to `stop`, and says how far.

    If the counts add up to too few, which is an error, the last source fills the rest.
    """
    tile, above = 0, len(offsets) - 1
    while above - tile > 1:
        middle = (tile + above) // 2
        tile, above = (middle, above) if offsets[middle] - skipped <= start else (tile, middle)
    position, end = start, offsets[tile] - skipped
    for i in range(tile * TILE, min((tile + 1) * TILE, len(counts))):
        end = stop if i == len(counts) - 1 else end + max(min(load(counts, i), TOO_MANY), 0)
        value = np.uint64(i) if x is None else load(x, i)
        if end <= position + FEW <= stop:
            for k in range(FEW):
                store(out, position + k, value)
        else:
            for j in range(position, min(end, stop)):
                store(out, j, value)
        position = max(position, end)
        if position >= stop:
            break
    return position

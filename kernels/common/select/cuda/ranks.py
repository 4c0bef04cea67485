"""`at_ranks` on the GPU: a row goes to a thread, a team or many blocks, or is sorted."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import opframe
from opframe import CUDAContext, Tensor

from ...sort.cuda import sort_rows, word_for
from .. import Ranks, Rows
from . import ranks_in_grid
from .batches import Batch, batches, batches_for_teams, scratch_allowed
from .keys import QUAD, TYPES, element_type, flip_for, key_type, quads_in
from .teams import KEYS_PER_SORTED, LANES, ROWS_IN_BLOCK, fits_thread, padded_for_thread, team_for

IN_THREADS = opframe.CudaKernel("in_threads.cu", "ranks_in_threads", TYPES[:2], (12, 32))
IN_TEAMS = opframe.CudaKernel("ranks_in_teams.cu", "ranks_in_teams", TYPES, LANES)
SORT_IN_TEAMS = opframe.CudaKernel("sorted.cu", "sort_in_teams", TYPES[:2], LANES[::2])
LOOK_UP = opframe.CudaKernel("sorted.cu", "look_up_ranks", TYPES[:2], ("uint32", "uint64"))

WANTED = struct.Struct("PPPqqQiiq")  # struct Wanted in wanted.cuh, which ends with the fractions
MAX_FRACTIONS = 64
# Selecting this many ranks takes as long as a sort.
MAX_SELECTED = 16
# Up to this length a team beats the radix sort.
MAX_TEAM_SORT = 1024
LOOK_UP_THREADS = 128


class Wanted(NamedTuple):
    ranks: Ranks
    flip: int
    out: Tensor
    indices: Tensor | None
    fractions: Tensor | None

    def packed(self, first_row: int, most: int = MAX_FRACTIONS) -> Iterator[tuple[int, bytes]]:
        """For up to `most` fractions at a time, their count and the struct."""
        ranks = self.ranks
        stride, k = self.out.size // len(ranks.q), -1 if ranks.k is None else ranks.k
        for first in range(0, len(ranks.q), most):
            q, start = ranks.q[first : first + most], first * stride + first_row
            results = [
                0 if result is None else result.ptr + start * result.dtype.itemsize
                for result in (self.out, self.indices, self.fractions)
            ]
            rules = self.flip, ranks.interpolation, ranks.nan, len(q)
            yield len(q), WANTED.pack(*results, stride, k, *rules) + struct.pack(f"{len(q)}d", *q)


def at_ranks(
    ctx: CUDAContext,
    x: Tensor,
    rows: Rows,
    ranks: Ranks,
    out: Tensor,
    indices: Tensor | None = None,
    fractions: Tensor | None = None,
) -> None:
    wanted = Wanted(ranks, flip_for(x.dtype), out, indices, fractions)
    if fits_thread(rows.length, x.dtype):
        in_threads(ctx, x, rows, wanted)
        return
    if len(ranks.q) > MAX_SELECTED and by_sorting(ctx, x, rows, wanted):
        return
    if not in_teams(ctx, x, rows, wanted):
        in_grid(ctx, x, rows, wanted)


def in_threads(ctx: CUDAContext, x: Tensor, rows: Rows, wanted: Wanted) -> None:
    count = rows.outer * rows.inner
    kernel = IN_THREADS[element_type(x.dtype), padded_for_thread(rows.length)]
    for _, packed in wanted.packed(0):
        arguments = x, count, rows.length, rows.inner, packed
        ctx.launch(kernel, -(-count // ROWS_IN_BLOCK), ROWS_IN_BLOCK, *arguments)


def in_teams(ctx: CUDAContext, x: Tensor, rows: Rows, wanted: Wanted) -> bool:
    """False if a row does not fit."""
    key_bytes = QUAD * quads_in(rows.length) * key_type(x.dtype).itemsize
    team = team_for(ctx, rows.outer * rows.inner, rows.length)
    team_bytes = team.bytes_with(key_bytes)
    if not team.fits(ctx, team_bytes):
        return False
    kernel = IN_TEAMS[element_type(x.dtype), team.lanes]
    for batch, first, count, inner in batches_for_teams(ctx, x, rows):
        for _, packed in wanted.packed(first):
            arguments = batch, count, rows.length, inner, team_bytes, packed
            team.launch(ctx, kernel, count, team_bytes, *arguments)
    return True


def in_grid(ctx: CUDAContext, x: Tensor, rows: Rows, wanted: Wanted) -> None:
    most = min(len(wanted.ranks.q), ranks_in_grid.most_targets(ctx))
    scratch = ranks_in_grid.scratch_bytes(rows.length, most)
    for batch, first, count, _ in batches(ctx, x, rows, scratch):
        for targets, packed in wanted.packed(first, most):
            ranks_in_grid.select(ctx, batch, count, rows.length, targets, packed)


def by_sorting(ctx: CUDAContext, x: Tensor, rows: Rows, wanted: Wanted) -> bool:
    """False if sorting a row takes too much memory."""
    length, word = rows.length, max(key_type(x.dtype), word_for(rows.length))
    # A team writes keys and positions once. The radix sort has a spare, and may drop positions.
    words = 4 if length > MAX_TEAM_SORT and wanted.indices is not None else 2
    scratch = length * words * word.itemsize
    if scratch > scratch_allowed(x, length):
        return False
    for batch in batches(ctx, x, rows, scratch):
        look_up(ctx, batch, sorted_rows(ctx, batch, length, wanted), length, wanted)
    return True


def sorted_rows(ctx: CUDAContext, batch: Batch, length: int, wanted: Wanted) -> Tensor:
    x, _, count, _ = batch
    if length > MAX_TEAM_SORT:
        return sort_rows(ctx, x, count, length, positions=wanted.indices is not None).items
    items = ctx.empty((count * length, 2), key_type(x.dtype))
    team = team_for(ctx, count, KEYS_PER_SORTED * length)
    kernel = SORT_IN_TEAMS[element_type(x.dtype), team.lanes]
    team_bytes = team.bytes_with(2 * items.nbytes // count)
    team.launch(ctx, kernel, count, team_bytes, x, count, length, wanted.flip, team_bytes, items)
    return items


def look_up(ctx: CUDAContext, batch: Batch, items: Tensor, length: int, wanted: Wanted) -> None:
    x, first, count, _ = batch
    kernel = LOOK_UP[element_type(x.dtype), items.dtype]
    for fractions, packed in wanted.packed(first):
        grid = -(-count // LOOK_UP_THREADS), fractions
        ctx.launch(kernel, grid, LOOK_UP_THREADS, x, items, items.shape[1], count, length, packed)

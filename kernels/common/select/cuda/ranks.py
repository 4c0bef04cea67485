"""`at_ranks` on the GPU: a row goes to a thread, a team or many blocks, or is sorted."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import opframe
from opframe import CUDAContext, Tensor

from ...sort.cuda import sort_rows, word_for
from .. import Ranks, Rows
from . import ranks_in_grid
from .batches import batches, scratch_allowed
from .keys import QUAD, TYPES, element_type, flip_for, key_type, quads_in
from .teams import LANES, ROWS_IN_BLOCK, padded_for_thread, team_for

IN_THREADS = opframe.CudaKernel("in_threads.cu", "ranks_in_threads", TYPES[:2], (12, 32))
IN_TEAMS = opframe.CudaKernel("ranks_in_teams.cu", "ranks_in_teams", TYPES, LANES)
SORT_IN_TEAMS = opframe.CudaKernel("sorted.cu", "sort_in_teams", TYPES[:2], LANES[::2])
LOOK_UP = opframe.CudaKernel("sorted.cu", "look_up_ranks", TYPES[:2], ("uint32", "uint64"))

WANTED = struct.Struct("PPPqqQiiq")  # struct Wanted in wanted.cuh, which ends with the fractions
MAX_FRACTIONS = 64
# A thread has registers for this many bytes of keys, twice.
MAX_THREAD_BYTES = 256
# Past this a row leaves no room for another on its multiprocessor, to be read meanwhile.
MAX_TEAM_BYTES = 192 << 10
# Selecting this many ranks takes as long as a sort.
MAX_SELECTED = 24
# Up to this length a bitonic network beats the radix sort.
MAX_NETWORK_ROW = 1024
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
    if rows.length * key_type(x.dtype).itemsize <= MAX_THREAD_BYTES:
        in_threads(ctx, x, rows, wanted)
    elif len(ranks.q) > MAX_SELECTED and by_sorting(ctx, x, rows, wanted):
        pass
    elif not in_teams(ctx, x, rows, wanted):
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
    if key_bytes > MAX_TEAM_BYTES or not team.fits(ctx, team_bytes):
        return False
    kernel = IN_TEAMS[element_type(x.dtype), team.lanes]
    for batch, first in batches(ctx, x, rows):
        for _, packed in wanted.packed(first):
            arguments = batch, *batch.shape, team_bytes, packed
            team.launch(ctx, kernel, batch.shape[0], team_bytes, *arguments)
    return True


def in_grid(ctx: CUDAContext, x: Tensor, rows: Rows, wanted: Wanted) -> None:
    most = min(len(wanted.ranks.q), ranks_in_grid.most_targets(ctx))
    for batch, first in batches(ctx, x, rows, ranks_in_grid.scratch_bytes(rows.length, most)):
        for count, packed in wanted.packed(first, most):
            ranks_in_grid.select(ctx, batch, count, packed)


def by_sorting(ctx: CUDAContext, x: Tensor, rows: Rows, wanted: Wanted) -> bool:
    """False if sorting a row takes too much memory."""
    length, element = rows.length, element_type(x.dtype)
    word = max(key_type(x.dtype), word_for(length))
    by_network = length <= MAX_NETWORK_ROW
    fields = 2 if by_network or wanted.indices is not None else 1
    scratch = length * fields * word.itemsize * (1 if by_network else 2)
    if scratch > scratch_allowed(x, length):
        return False
    for batch, first in batches(ctx, x, rows, scratch):
        count = batch.shape[0]
        if by_network:
            items = ctx.empty((batch.size, fields), word)
            team = team_for(ctx, count, 4 * length)
            arguments = batch, count, length, wanted.flip, items
            team_bytes = length * fields * word.itemsize
            team.launch(ctx, SORT_IN_TEAMS[element, team.lanes], count, team_bytes, *arguments)
        else:
            items = sort_rows(ctx, batch, count, length, positions=fields == 2).items
        for fractions, packed in wanted.packed(first):
            grid = -(-count // LOOK_UP_THREADS), fractions
            lines = batch, items, fields, count, length
            ctx.launch(LOOK_UP[element, word], grid, LOOK_UP_THREADS, *lines, packed)
        del items
    return True

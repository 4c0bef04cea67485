"""`top_k` on the GPU: a row goes to a thread or a team, or for a large k to many blocks."""

import math
import struct
from typing import NamedTuple

import opframe
from opframe import CUDAContext, Tensor

from ...sort.cuda import NARROW, WORDS, sort_items, word_for
from .. import GREATEST, LOWER, Ranks, Rows
from . import ranks_in_grid
from .batches import batches, view
from .keys import QUAD, TYPES, element_type, flip_for, key_type, power_of_two_from, quads_in
from .ranks import at_ranks
from .teams import LANES, ROWS_IN_BLOCK, Team, padded_for_thread, team_for

IN_THREADS = opframe.CudaKernel("in_threads.cu", "top_k_in_threads", TYPES[1:], (12, 64))
SUMMARIZE = opframe.CudaKernel("top_k_in_teams.cu", "summarize", TYPES[:2])
IN_TEAMS = opframe.CudaKernel("top_k_in_teams.cu", "top_k_in_teams", TYPES, LANES)
TALLY_SPANS = opframe.CudaKernel("gather.cu", "tally_spans", TYPES[:1])
GATHER_SPANS = opframe.CudaKernel("gather.cu", "gather_spans", TYPES[:2], WORDS)
WRITE_ITEMS = opframe.CudaKernel("gather.cu", "write_items", TYPES[:2], WORDS)

BEST = struct.Struct("PPqqqQ")  # struct Best, in best.cuh
SPANS = struct.Struct("PPPqQII")  # struct Spans, in gather.cu
# As in top_k_in_teams.cu and gather.cu.
MAX_LEVELS, SUMMARY_THREADS, SUMMARY_TILE = 8, 256, 512
GATHER_THREADS, GATHER_TILE = 256, 2048

# A thread goes over its row once for each result, so it takes the longer rows only for a small k.
MAX_THREAD_ROW, MAX_THREAD_BYTES, MAX_THREAD_STEPS = 32, 256, 512
# A team's positions are ints, with room for the slots after a row.
MAX_TEAM_ROW = 2**31 - 2**12
MAX_TEAM_K = 4096
# Sorting and writing a result is as much work as holding this many keys.
KEYS_PER_RESULT = 8
# A chunk is this many quads at most, as the lanes of one warp sum it up.
MAX_CHUNK_BITS = 5
# A team holds this many keys of the top summary in less time than one more summary takes.
MAX_TOP_KEYS = 20_000
# Rows that a team could hold are still summed up if they are this long, for each result and in all,
# and if there are enough elements to be worth a launch.
MIN_SUMMED_PER_RESULT, MIN_SUMMED_ROW, MIN_SUMMED_SIZE = 128, 8192, 1 << 22
GATHER_BLOCKS_PER_SM = 6
# A block counts in 32 bits.
MAX_GATHER_TILES = 1 << 19


class Best(NamedTuple):
    out: Tensor
    indices: Tensor
    k: int
    inner: int
    flip: int

    def packed(self, first_row: int) -> bytes:
        return BEST.pack(self.out.ptr, self.indices.ptr, self.k, self.inner, first_row, self.flip)


class Descent(NamedTuple):
    """How a team gets to its k: through levels of these `lengths`, from the last to the input."""

    lengths: list[int]
    chunk_bits: int
    room: int
    max_quads: int
    team: Team
    team_bytes: int


def top_k(
    ctx: CUDAContext,
    x: Tensor,
    rows: Rows,
    k: int,
    largest: bool,
    ordered: bool,
    out: Tensor,
    indices: Tensor,
) -> None:
    best, length = Best(out, indices, k, rows.inner, flip_for(x.dtype, largest)), rows.length
    in_registers = length * key_type(x.dtype).itemsize <= MAX_THREAD_BYTES
    if length <= MAX_THREAD_ROW or (in_registers and length * k <= MAX_THREAD_STEPS):
        in_threads(ctx, x, rows, best)
    elif descent := choose_descent(ctx, x, length, k):
        in_teams(ctx, x, rows, descent, best)
    else:
        by_gathering(ctx, x, rows, largest, ordered, best)


def in_threads(ctx: CUDAContext, x: Tensor, rows: Rows, best: Best) -> None:
    count = rows.outer * rows.inner
    kernel = IN_THREADS[element_type(x.dtype), padded_for_thread(rows.length)]
    arguments = x, count, rows.length, best.packed(0)
    ctx.launch(kernel, -(-count // ROWS_IN_BLOCK), ROWS_IN_BLOCK, *arguments)


def room_for(k: int) -> int:
    """A few places more than k save a team rounds, but not if its sort then doubles."""
    room = k + k // 8 + 4
    return room if k <= 64 else min(room, power_of_two_from(k))


def choose_descent(ctx: CUDAContext, x: Tensor, length: int, k: int) -> Descent | None:
    """The fewest summaries that fit in shared memory, if any do."""
    if k > MAX_TEAM_K or length > MAX_TEAM_ROW:
        return None
    worth_it = (
        length >= max(MIN_SUMMED_ROW, MIN_SUMMED_PER_RESULT * k) and x.size >= MIN_SUMMED_SIZE
    )
    if not worth_it and (direct := descent_through(ctx, x, [length], 0, k)):
        return direct
    room = room_for(k)
    for summaries in range(1, MAX_LEVELS):
        # The team holds the fewest keys if it holds as many at each level.
        even = round(math.log2(length / room) / (summaries + 1)) - 2
        for chunk_bits in range(min(even, MAX_CHUNK_BITS), -1, -1):
            lengths = [length]
            for _ in range(summaries):
                lengths.append(-(-quads_in(lengths[-1]) // (1 << chunk_bits)))
            if lengths[-1] > MAX_TOP_KEYS:
                break
            descent = descent_through(ctx, x, lengths, chunk_bits, k)
            if descent and lengths[-1] > room:
                return descent
    return None


def descent_through(
    ctx: CUDAContext, x: Tensor, lengths: list[int], chunk_bits: int, k: int
) -> Descent | None:
    """None if it does not fit."""
    room, key_size, summed = room_for(k), key_type(x.dtype).itemsize, len(lengths) > 1
    # The items are sorted in the place of the keys.
    max_quads = max(quads_in(lengths[-1]), room << chunk_bits if summed else -(-room // 2))
    team = team_for(ctx, x.size // lengths[0], max(QUAD * max_quads, KEYS_PER_RESULT * k))
    items, count, chunks = 2 * key_size * room, 4, 4 * room * summed
    team_bytes = team.bytes_with(QUAD * max_quads * key_size + items + count + chunks)
    descent = Descent(lengths, chunk_bits, room, max_quads, team, team_bytes)
    return descent if team.fits(ctx, team_bytes) else None


def in_teams(ctx: CUDAContext, x: Tensor, rows: Rows, descent: Descent, best: Best) -> None:
    lengths, chunk_bits, room, max_quads, team, team_bytes = descent
    element, size = element_type(x.dtype), x.dtype.itemsize
    for batch, first in batches(ctx, x, rows, size * sum(lengths[1:])):
        count, levels = batch.shape[0], [(batch.ptr, rows.length)]
        summaries = ctx.empty(count * sum(lengths[1:]), x.dtype) if lengths[1:] else batch
        address = summaries.ptr
        for chunks in lengths[1:]:
            values, length = levels[-1]
            tiles = -(-QUAD * quads_in(length) // SUMMARY_TILE)
            blocks = -(-32 * count * tiles // SUMMARY_THREADS)
            arguments = values, count, length, best.flip, tiles, chunk_bits, address, chunks
            ctx.launch(SUMMARIZE[element], blocks, SUMMARY_THREADS, *arguments)
            levels.append((address, chunks))
            address += count * chunks * size
        packed = struct.pack("ii", len(levels) - 1, chunk_bits)
        packed += b"".join(struct.pack("Pq", *level) for level in levels)
        layout = packed, count, room, max_quads, team_bytes, best.packed(first)
        team.launch(ctx, IN_TEAMS[element, team.lanes], count, team_bytes, *layout)
        del summaries


def by_gathering(
    ctx: CUDAContext, x: Tensor, rows: Rows, largest: bool, ordered: bool, best: Best
) -> None:
    """Select the value in the last place, gather what is no worse, and sort that."""
    length, k, element = rows.length, best.k, element_type(x.dtype)
    word = max(key_type(x.dtype), word_for(length))
    in_place = word == NARROW and rows.inner == 1  # an item is then as large as its index
    scratch = 2 * word.itemsize * k * (ordered + (not in_place))
    last_place = Ranks((0.0,), LOWER, GREATEST, length - k if largest else k - 1)
    for batch, first in batches(ctx, x, rows, scratch + ranks_in_grid.scratch_bytes(length, 1)):
        count = batch.shape[0]
        bounds = ctx.empty(count, x.dtype)
        at_ranks(ctx, batch, Rows(count, length, 1), last_place, bounds, ctx.empty(count, "int64"))

        row_tiles = -(-QUAD * quads_in(length) // GATHER_TILE)
        wanted_spans = max(GATHER_BLOCKS_PER_SM * ctx.device.sm_count // count, 1)
        tiles = min(-(-row_tiles // wanted_spans), MAX_GATHER_TILES)
        spans = -(-row_tiles // tiles)
        tallies = ctx.empty((count * spans, 2), "uint64")
        packed = SPANS.pack(batch.ptr, bounds.ptr, tallies.ptr, length, best.flip, spans, tiles)
        ctx.launch(TALLY_SPANS[element], count * spans, GATHER_THREADS, packed)
        shape = count * k, 2
        items = (
            view(best.indices, 8 * k * first, shape, word) if in_place else ctx.empty(shape, word)
        )
        ctx.launch(GATHER_SPANS[element, word], count * spans, GATHER_THREADS, packed, k, items)
        if ordered:
            items = sort_items(ctx, items, count, k, range(8 * x.dtype.itemsize)).items

        per_row = min(-(-k // GATHER_THREADS), 4 * wanted_spans)
        arguments = batch, length, items, per_row, best.packed(first)
        ctx.launch(WRITE_ITEMS[element, word], count * per_row, GATHER_THREADS, *arguments)
        del items

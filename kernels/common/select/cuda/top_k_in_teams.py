"""The plan and the launches of top_k_in_teams.cu."""

import math
import struct
from typing import NamedTuple

import opframe
from opframe import CUDAContext, Tensor

from .. import Rows
from .batches import batches, batches_for_teams
from .best import Best
from .keys import QUAD, TYPES, element_type, key_type, quads_in
from .teams import KEYS_PER_SORTED, LANES, Team, team_for

SUMMARIZE = opframe.CudaKernel("top_k_in_teams.cu", "summarize", TYPES[:2])
IN_TEAMS = opframe.CudaKernel("top_k_in_teams.cu", "top_k_in_teams", TYPES, LANES)
MAX_LEVELS, SUMMARY_THREADS, SUMMARY_TILE = 8, 256, 512  # as in top_k_in_teams.cu

# A team's positions are ints, with room for the slots after a row.
MAX_TEAM_ROW = 2**31 - 2**12
MAX_TEAM_K = 4096
# The radix sort takes one or two passes over short keys. For more results than this it then beats a
# team, in an array that is large enough for its launches.
MAX_SHORT_KEY_K, MIN_RADIX_SIZE = 2048, 1 << 16
# A chunk is this many quads at most, as the lanes of one warp sum it up.
MAX_CHUNK_BITS = 5
# A team holds this many keys of the top summary in less time than one more summary takes.
MAX_TOP_KEYS = 20_000
# Rows that a team could hold are still summed up if they are this long, for each result and in all,
# and if there are enough elements to be worth a launch.
MIN_SUMMED_PER_RESULT, MIN_SUMMED_ROW, MIN_SUMMED_SIZE = 128, 8192, 1 << 22


class Descent(NamedTuple):
    """How a team gets to its k: through levels of these `lengths`, from the last to the input."""

    lengths: list[int]
    chunk_bits: int
    room: int
    max_quads: int
    team: Team
    team_bytes: int


def room_for(k: int) -> int:
    """A few places more than k save a team rounds."""
    return k + min(k // 8, 64) + 4


def choose_descent(ctx: CUDAContext, x: Tensor, length: int, k: int) -> Descent | None:
    """The fewest summaries that fit in shared memory, if any do."""
    if k > MAX_TEAM_K or length > MAX_TEAM_ROW:
        return None
    if x.dtype.itemsize <= 2 and k > MAX_SHORT_KEY_K and x.size >= MIN_RADIX_SIZE:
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
    team = team_for(ctx, x.size // lengths[0], max(QUAD * max_quads, KEYS_PER_SORTED * k))
    items, count, chunks = 2 * key_size * room, 4, 4 * room * summed
    team_bytes = team.bytes_with(QUAD * max_quads * key_size + items + count + chunks)
    descent = Descent(lengths, chunk_bits, room, max_quads, team, team_bytes)
    return descent if team.fits(ctx, team_bytes) else None


def in_teams(ctx: CUDAContext, x: Tensor, rows: Rows, descent: Descent, best: Best) -> None:
    lengths, chunk_bits, room, max_quads, team, team_bytes = descent
    element, size = element_type(x.dtype), x.dtype.itemsize
    summed = sum(lengths[1:])
    parts = batches(ctx, x, rows, size * summed) if summed else batches_for_teams(ctx, x, rows)
    for batch, first, count, inner in parts:
        levels = [(batch.ptr, rows.length)]
        summaries = ctx.empty(count * summed, x.dtype) if summed else batch
        address = summaries.ptr
        for chunks in lengths[1:]:
            values, length = levels[-1]
            tiles = -(-QUAD * quads_in(length) // SUMMARY_TILE)
            blocks = -(-32 * count * tiles // SUMMARY_THREADS)
            arguments = values, count, length, best.flip, tiles, chunk_bits, address, chunks
            ctx.launch(SUMMARIZE[element], blocks, SUMMARY_THREADS, *arguments)
            levels.append((address, chunks))
            address += count * chunks * size
        packed = struct.pack("iii4x", len(levels) - 1, chunk_bits, inner)
        packed += b"".join(struct.pack("Pq", *level) for level in levels)
        layout = packed, count, room, max_quads, team_bytes, best.packed(first)
        team.launch(ctx, IN_TEAMS[element, team.lanes], count, team_bytes, *layout)
        del summaries

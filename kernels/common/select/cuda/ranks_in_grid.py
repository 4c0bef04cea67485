"""The launches of ranks_in_grid.cu."""

import struct

import opframe
from opframe import CUDAContext, Tensor

from .keys import TYPES, element_type, key_type
from .teams import STATIC_BYTES, Team

BRACKET = opframe.CudaKernel("ranks_in_grid.cu", "bracket_ranks", TYPES[:2])
NARROW = opframe.CudaKernel("ranks_in_grid.cu", "narrow_ranks", TYPES)
ANSWER = opframe.CudaKernel("ranks_in_grid.cu", "answer_ranks", TYPES[:2])

# As in search.cuh and tile.cuh.
THREADS, BINS, MAX_TARGETS, SEARCH_BYTES = 512, 2048, 8, 1024
TILE_BYTES = 32 << 10  # of keys
BLOCKS_PER_SM = 2
SCRATCH = struct.Struct("PPPPq")

# Each sample costs a sector of the row's memory.
MIN_SAMPLES, MAX_SAMPLES, LENGTH_PER_SAMPLE = 512, 4096, 8192
# The keys that one block selects from. They fit in the least shared memory.
MAX_COLLECTED_BYTES, LENGTH_PER_COLLECTED = 28 << 10, 32
# A block counts in 32 bits.
MAX_SPAN = 1 << 30


def most_targets(ctx: CUDAContext) -> int:
    """How many ranks of a row a block has bins for."""
    device = ctx.device
    shared = min(device.shared_memory, device.shared_memory_per_sm // BLOCKS_PER_SM)
    return min((shared - 4 * STATIC_BYTES) // (4 * BINS), MAX_TARGETS)


def capacity_for(length: int, key_size: int) -> int:
    return min(length // LENGTH_PER_COLLECTED // 4 * 4, MAX_COLLECTED_BYTES // key_size)


def scratch_bytes(length: int, targets: int) -> int:
    """The most for a row."""
    return SEARCH_BYTES + targets * (8 * BINS + 16 * capacity_for(length, 4))


def select(ctx: CUDAContext, x: Tensor, rows: int, length: int, count: int, wanted: bytes) -> None:
    """Answer the `count` ranks that are `wanted` of each row of `x`."""
    element, key_size = element_type(x.dtype), key_type(x.dtype).itemsize
    targets, capacity = rows * count, capacity_for(length, key_size)
    bins = rows * SEARCH_BYTES
    positions = bins + targets * 8 * BINS
    keys = positions + targets * 8 * capacity
    memory = ctx.empty(keys + targets * key_size * capacity, "uint8")
    scratch = SCRATCH.pack(*(memory.ptr + at for at in (0, bins, positions, keys)), capacity)

    block = Team(THREADS)
    samples = min(max(length // LENGTH_PER_SAMPLE // 4 * 4, MIN_SAMPLES), MAX_SAMPLES)
    shared = block.bytes_with(samples * key_size)
    block.launch(ctx, BRACKET[element], targets, shared, x, length, samples, scratch, wanted)

    tiles = -(-length * key_size // TILE_BYTES)
    spans = min(max(BLOCKS_PER_SM * ctx.device.sm_count // rows, -(-length // MAX_SPAN)), tiles)
    arguments = x, length, spans, scratch, wanted
    ctx.launch(NARROW[element], rows * spans, THREADS, *arguments, shared=4 * BINS * count)

    shared = block.bytes_with(capacity * key_size)
    block.launch(ctx, ANSWER[element], targets, shared, x, length, scratch, wanted)

"""Enter the elements of x in a table on the GPU: the launches of fill.cu."""

import struct
from typing import Any, NamedTuple

import numpy as np

import opframe
from opframe import CUDAContext, Tensor

from ..common.sort.cuda import BITS, NARROW, WIDE, WORDS, word_for
from .cuda_elements import FLAG, LATE_SURVEY, SURVEY, THREADS, TOTALS_WORDS, blocks_for, elements
from .groups import Wanted

FILL_TABLE = opframe.CudaKernel("fill.cu", "fill_table", (BITS[2], WIDE), (WIDE, NARROW))
FILL_WINDOWS = opframe.CudaKernel("fill.cu", "fill_windows", (BITS[1], WIDE), WORDS)
TABLE = struct.Struct("PPPQQiii")  # struct Table, in table.cuh

# A block's cache has room for a sample, and otherwise is not far larger than what can fill it.
MIN_CACHE_BITS = 11
# Shared memory that a block takes besides its cache.
RESERVED_BYTES = 1 << 10
# Each key that a cache takes costs an atomic, and later ones are seldom common.
MAX_CACHED = 1 << 13
# Reading x this many times costs less than counting it in global memory.
MAX_WINDOWS = 4
# A key gives up on a hashed table after so many probes, and soon in a trial.
PROBES, TRIAL_PROBES = 48, 12
# The size of a trial's table, and the most keys that one of its blocks may meet.
TRIAL_SLOTS, TRIAL_KEYS = 1 << 14, 1 << 11


class Table(NamedTuple):
    """`memory` starts with the `Totals` of elements.cuh. `keys` and `counts` point into it."""

    packed: bytes
    variant: tuple[np.dtype, np.dtype]
    slots: int
    keys: int
    counts: int
    memory: Tensor


def slot_bytes(x: Tensor, wanted: Wanted, hashed: bool) -> int:
    return hashed * max(x.dtype.itemsize, 4) + (1 + wanted.firsts) * word_for(x.size).itemsize


def fill_dense(
    ctx: CUDAContext, x: Tensor, wanted: Wanted, low: int, slots: int, box: Any
) -> Table:
    table, each = new_table(ctx, x, wanted, slots, low, 0, 0), slot_bytes(x, wanted, hashed=False)
    source = elements(x, table.memory.ptr, box)
    windows = -(-slots // ((ctx.device.shared_memory - RESERVED_BYTES) // each))
    if windows > MAX_WINDOWS:
        fill_by_caches(ctx, x, wanted, table, source, False, box)
        return table
    width, blocks = (
        -(-slots // windows),
        min(blocks_for(ctx, x), ctx.device.sm_count // windows or 1),
    )
    kernel, grid = FILL_WINDOWS[table.variant], blocks if windows == 1 else (blocks, windows)
    ctx.launch(kernel, grid, THREADS, source, table.packed, width, shared=width * each)
    return table


def fill_hashed(ctx: CUDAContext, x: Tensor, wanted: Wanted, slots: int, box: Any) -> Table:
    """The mailbox's FLAG is set if the table is too small."""
    table = new_table(ctx, x, wanted, slots, 0, box.key, PROBES)
    fill_by_caches(ctx, x, wanted, table, elements(x, table.memory.ptr, box), False, box)
    return table


def fill_trial(ctx: CUDAContext, x: Tensor, wanted: Wanted, box: Any) -> Table:
    """A small hashed table that gives up early. Then FLAG is set, and there is a LATE_SURVEY."""
    table = new_table(ctx, x, wanted, TRIAL_SLOTS, 0, box.key, TRIAL_PROBES)
    source = elements(x, table.memory.ptr, box)
    fill_by_caches(ctx, x, wanted, table, source, True, box)
    kernel = SURVEY[table.variant[0]]
    ctx.launch(kernel, blocks_for(ctx, x), THREADS, source, True, box.ptr + 8 * LATE_SURVEY)
    return table


def new_table(
    ctx: CUDAContext, x: Tensor, wanted: Wanted, slots: int, base: int, seed: int, probes: int
) -> Table:
    """With no `probes` it is dense."""
    word, width = word_for(x.size), x.dtype.itemsize
    room = slots + slots % 2  # Each array starts on a word.
    key_bytes, word_bytes = room * max(width, 4) if probes else 0, room * word.itemsize
    memory = ctx.zeros(TOTALS_WORDS + (key_bytes + (1 + wanted.firsts) * word_bytes) // 8, WIDE)
    start = memory.ptr + 8 * TOTALS_WORDS
    keys, counts = start if probes else 0, start + key_bytes
    firsts, bits = counts + word_bytes if wanted.firsts else 0, slots.bit_length() - 1
    packed = TABLE.pack(keys, counts, firsts, base, seed, bits, probes, wanted.counts)
    return Table(packed, (BITS[width], word), slots, keys, counts, memory)


def fill_by_caches(
    ctx: CUDAContext, x: Tensor, wanted: Wanted, table: Table, source: bytes, trial: bool, box: Any
) -> None:
    blocks, word = blocks_for(ctx, x), table.variant[1]
    entry_bytes = max(x.dtype.itemsize, 4) + (wanted.counts + wanted.firsts) * word.itemsize
    most = min((ctx.device.shared_memory - RESERVED_BYTES) // entry_bytes, 4 * x.size // blocks)
    cache_bits = max(most.bit_length() - 1, MIN_CACHE_BITS)
    most_keys = min(TRIAL_KEYS if trial else MAX_CACHED, 3 << cache_bits - 2)
    box.words[FLAG] = 0
    ctx.launch(
        FILL_TABLE[table.variant], blocks, THREADS, source, table.packed, cache_bits, most_keys,
        trial, box.ptr + 8 * FLAG, shared=entry_bytes << cache_bits,
    )  # fmt: skip

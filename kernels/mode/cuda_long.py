"""Rows too long for one block: count parts, merge them by hash, find the position."""

import functools
import itertools
import struct

import numpy as np

import opframe

from . import cuda_table as table
from .cuda_table import DTYPES, ceil_div

COUNT = opframe.CudaKernel("long_count.cu", "long_count", DTYPES, (4, 8))
MERGE = opframe.CudaKernel("long_merge.cu", "long_merge", DTYPES, ("uint32", "uint64"))
LOCATE = opframe.CudaKernel("long_locate.cu", "long_locate", DTYPES, (8,))

SCRATCH = struct.Struct("5P5q2Q")  # as in long_rows.cuh
PROGRESS_WORDS = 5
# Linear probing slows sharply in a table fuller than this.
MAX_LOAD = 0.75
# How full the merge aims to make its table.
MERGE_LOAD = 0.5
# Counts are 32 bits wide while they can be. A block's own always are.
MAX_NARROW_COUNT = 2**32 - 1
# Clearing and dumping a table cost about as much as counting this many batches.
BLOCK_OVERHEAD = 2
LOCATE_THREADS = 512
LOCATE_ITEMS = 8
LOCATE_BLOCKS_PER_SM = 4
# Tables this much smaller than the largest let as many blocks share an SM.
SHARE = 1


def mode_of_long_rows(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    out: opframe.Tensor,
    indices: opframe.Tensor,
    length: int,
    inner: int,
) -> None:
    rows, dtype, device = out.size, x.dtype, ctx.device
    slot_size = table.slot_bytes(dtype.itemsize)
    memory = device.shared_memory // SHARE - (SHARE > 1) * 1024
    slots = min(table.most_slots(memory, slot_size), ceil_div(length, 16) * 32)
    shared = table.table_bytes(slots, slot_size)
    items = 4 if dtype.itemsize == 8 else 8
    # A batch is at most a third of the table, which leaves room for the keys of earlier ones.
    threads = max(32, min(table.MAX_THREADS, 1 << (slots // (3 * items)).bit_length() - 1))
    batch = threads * items
    most_kept = int(slots * MAX_LOAD) - batch

    resident = table.resident_blocks(ctx, threads, shared)
    part_batches = batches_per_part(rows, ceil_div(length, batch), resident, batch)
    parts = ceil_div(length, part_batches * batch)
    most_dumps = parts * ceil_div(part_batches, most_kept // batch + 1)

    # Tallies, extents, index, keys and counts, in one allocation.
    row_bytes = (16 * parts, 16 * most_dumps, slots // 4 * most_dumps, x.nbytes // rows, 4 * length)
    *offsets, size = itertools.accumulate(
        (ceil_div(n * rows, 16) * 16 for n in row_bytes), initial=0
    )
    memory_block = ctx.empty((size,), np.uint8)
    pointers = [memory_block.ptr + offset for offset in offsets]
    scratch = SCRATCH.pack(
        *pointers, rows, length, inner, parts, most_dumps, slots, table.draw_seed()
    )
    progress = ctx.zeros((rows, PROGRESS_WORDS), np.int64)

    arguments = x, progress, scratch, part_batches * batch, most_kept
    ctx.launch(COUNT[dtype, items], rows * parts, threads, *arguments, shared=shared)

    wide = length > MAX_NARROW_COUNT
    slot_size = table.slot_bytes(dtype.itemsize, 8 if wide else 4)
    slots = min(table.most_slots(memory, slot_size), slots)
    ctx.launch(
        MERGE[dtype, "uint64" if wide else "uint32"],
        rows * parts,
        threads,
        *(progress, scratch, slots, int(slots * MERGE_LOAD), table.draw_seed()),
        shared=table.table_bytes(slots, slot_size),
    )

    tiles = ceil_div(length, LOCATE_THREADS * LOCATE_ITEMS)
    blocks = rows * min(tiles, max(1, device.sm_count * LOCATE_BLOCKS_PER_SM // rows))
    kernel = LOCATE[dtype, LOCATE_ITEMS]
    ctx.launch(kernel, blocks, LOCATE_THREADS, x, out, indices, progress, scratch)


@functools.lru_cache(maxsize=256)
def batches_per_part(rows: int, batches: int, resident: int, batch: int) -> int:
    """The split of a row that takes least time, when `resident` blocks run at once."""

    def time(size: int) -> int:
        return ceil_div(rows * ceil_div(batches, size), resident) * (size + BLOCK_OVERHEAD)

    splits = (max(1, waves * resident // rows) for waves in range(1, 9))
    return min((min(ceil_div(batches, n), MAX_NARROW_COUNT // batch) for n in splits), key=time)

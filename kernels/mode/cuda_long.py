"""Rows too long for one block: count parts, merge them by hash, find the position."""

import functools
import itertools
import struct
from typing import NamedTuple

import numpy as np

import opframe

from . import cuda_table as table
from .cuda_table import ceil_div

COUNT = opframe.CudaKernel("long_count.cu", "long_count", table.KINDS, (4, 8), table.WIDTHS)
MERGE = opframe.CudaKernel("long_merge.cu", "long_merge", table.KINDS, ("uint32", "uint64"))
LOCATE = opframe.CudaKernel("long_locate.cu", "long_locate", table.KINDS, (8,), (1, 2, 4, 8, 16))

SCRATCH = struct.Struct("6q2Q7P")  # as in long_rows.cuh
BYTE = np.dtype(np.uint8)

# Small tables let several blocks share an SM and hide each other's waits. Large ones hold more
# distinct values and make fewer dumps, which matters more the longer the row.
TABLES_PER_SM_UP_TO_LENGTH = ((4, 2**15), (2, 2**17))
# Linear probing slows sharply in a table fuller than this.
MAX_LOAD = 0.75
# How full the merge aims to make its table.
MERGE_LOAD = 0.45
# A longer row has so many dumps that finding a range in each costs more than a fuller table.
HUGE_ROW, HUGE_MERGE_LOAD = 2**24, 0.7
# Counts are 32 bits wide while they can be. A part's always are.
MAX_NARROW_COUNT = 2**32 - 1
# Clearing and dumping a table cost about as much as counting this many batches.
BLOCK_OVERHEAD = 2
# A row in several parts always needs the merge, which takes about as long as this many batches.
MERGE_OVERHEAD = 3
# With this many waves of blocks, a last one that is half empty costs little.
MAX_WAVES = 8
LOCATE_THREADS = 256
LOCATE_ITEMS = 8
LOCATE_BLOCKS_PER_SM = 3
# The search has no tables to limit its width. This many rows fill a sector of any dtype.
MAX_LOCATE_WIDTH = 16


class Plan(NamedTuple):
    """All that follows from the shape, the dtype's size and the device."""

    threads: int
    items: int  # values a thread counts at once
    parts: int  # blocks to a row
    part_length: int  # the most values in a part
    part_dumps: int  # the most that a part can make
    part_entries: int  # the most in all of those
    slots: int
    most_kept: int  # keys that a table holds without being dumped
    mergers: int  # blocks to a row
    merge_threads: int
    merge_slots: int
    locate_width: int
    locate_blocks: int
    offsets: list[int]  # of the arrays in the scratch
    scratch_bytes: int


def mode_of_long_rows(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    out: opframe.Tensor,
    indices: opframe.Tensor,
    length: int,
    inner: int,
    width: int,
) -> None:
    rows, dtype, device = out.size, x.dtype, ctx.device
    count_type, count_bytes = ("uint32", 4) if length <= MAX_NARROW_COUNT else ("uint64", 8)
    limits = device.sm_count, device.shared_memory_per_sm, device.shared_memory
    plan = make_plan(rows, length, inner, width, dtype.itemsize, count_bytes, *limits)
    memory = ctx.empty(plan.scratch_bytes, BYTE)
    base = memory.ptr
    scratch = SCRATCH.pack(
        *(rows, length, inner, plan.parts, plan.part_dumps, plan.mergers),
        *(plan.slots, table.COUNT_SEED),
        *[base + offset for offset in plan.offsets],
    )
    ctx.launch(
        COUNT[dtype, plan.items, width], ceil_div(rows, width) * plan.parts, plan.threads, x,
        scratch, plan.part_length, plan.part_entries, plan.most_kept,
        shared=width * table.table_bytes(plan.slots, dtype.itemsize),
    )  # fmt: skip
    slots = plan.merge_slots
    range_entries = int(slots * (MERGE_LOAD if length <= HUGE_ROW else HUGE_MERGE_LOAD))
    ctx.launch(
        MERGE[dtype, count_type], rows * plan.mergers, plan.merge_threads, scratch, slots,
        range_entries, table.MERGE_SEED,
        shared=table.table_bytes(slots, dtype.itemsize, count_bytes),
    )  # fmt: skip
    kernel = LOCATE[dtype, LOCATE_ITEMS, plan.locate_width]
    ctx.launch(kernel, plan.locate_blocks, LOCATE_THREADS, x, out, indices, scratch)


@functools.lru_cache(maxsize=256)
def make_plan(
    rows: int,
    length: int,
    inner: int,
    width: int,
    itemsize: int,
    count_bytes: int,
    sms: int,
    per_sm: int,
    per_block: int,
) -> Plan:
    def memory(blocks_per_sm: int, width: int) -> int:
        return min(per_block, table.block_memory(per_sm, blocks_per_sm, width)) // width

    tables = next((n for n, longest in TABLES_PER_SM_UP_TO_LENGTH if length <= longest), 1)
    sharing = max(1, tables // width)
    slots = table.most_slots(memory(sharing, width), itemsize)
    items = 4 if itemsize == 8 else 8  # what 64 registers hold
    # A batch is at most a third of the table, which leaves room for the keys of earlier ones.
    row_threads = min(table.MAX_THREADS // (sharing * width), slots // (3 * items) // 32 * 32)
    batch, batches = row_threads * items, ceil_div(length, row_threads * items)

    part_batches = batches_per_part(ceil_div(rows, width), batches, sms * sharing)
    parts = ceil_div(batches, min(part_batches, MAX_NARROW_COUNT // batch))
    chunk = 32 // width * items
    part_length = ceil_div(length, parts * chunk) * chunk
    most_kept = int(slots * MAX_LOAD) - batch
    part_dumps = ceil_div(ceil_div(part_length, batch), most_kept // batch + 1)
    part_entries = part_length
    if 256**itemsize <= most_kept:  # The table holds every value of the type.
        part_dumps, part_entries = 1, 256**itemsize
    mergers = min(parts, ceil_div(batches, batches_per_part(rows, batches, sms * tables)))

    dumps, entries = parts * part_dumps, parts * part_entries
    row_bytes = [16 * parts, 16 * dumps, slots // 4 * dumps, itemsize * entries, 4 * entries]
    row_bytes += [16 * mergers, 16]
    sizes = (ceil_div(n * rows, 16) * 16 for n in row_bytes)
    *offsets, scratch_bytes = itertools.accumulate(sizes, initial=0)

    locate_width = min(1 << (inner - 1).bit_length(), MAX_LOCATE_WIDTH)
    groups = ceil_div(rows, locate_width)
    tiles = ceil_div(length * locate_width, LOCATE_THREADS * LOCATE_ITEMS)
    return Plan(
        threads=row_threads * width,
        items=items,
        parts=parts,
        part_length=part_length,
        part_dumps=part_dumps,
        part_entries=part_entries,
        slots=slots,
        most_kept=most_kept,
        mergers=mergers,
        merge_threads=table.MAX_THREADS // tables,
        merge_slots=table.most_slots(memory(tables, 1), itemsize, count_bytes),
        locate_width=locate_width,
        locate_blocks=groups * min(tiles, max(1, sms * LOCATE_BLOCKS_PER_SM // groups)),
        offsets=offsets,
        scratch_bytes=scratch_bytes,
    )


def batches_per_part(groups: int, batches: int, resident: int) -> int:
    """The split of each group of rows that takes least time, when `resident` blocks run at once."""

    def time(size: int) -> int:
        waves = ceil_div(groups * ceil_div(batches, size), resident)
        return waves * (size + BLOCK_OVERHEAD) + (MERGE_OVERHEAD if size < batches else 0)

    splits = (max(1, waves * resident // groups) for waves in range(MAX_WAVES + 1))
    return min((ceil_div(batches, parts) for parts in splits), key=time)

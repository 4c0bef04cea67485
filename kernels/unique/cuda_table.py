"""Few distinct values, or a narrow range of them, on the GPU: a table with a slot for each."""

import struct
from typing import Any, NamedTuple

import numpy as np

import opframe
from opframe import CUDAContext, Tensor

from ..common.compact.cuda import MARK_THREADS, TILE_THREADS, Marks, new_marks
from ..common.sort.cuda import BITS, NARROW, WIDE, WORDS, kind_of, word_for
from ..common.sort.cuda_leading import sort_range
from ..common.sort.cuda_merge import MAX_MERGED, sort_short
from .cuda_elements import (
    FLAG,
    LATE_SURVEY,
    SURVEY,
    THREADS,
    TOTALS_WORDS,
    Survey,
    blocks_for,
    elements,
    read_survey,
    survey,
)
from .cuda_outputs import indices, new_inverse, write_groups
from .groups import Groups, Wanted

WIDTHS = list(BITS.values())
FILL_TABLE = opframe.CudaKernel("fill.cu", "fill_table", WIDTHS, (NARROW, NARROW, NARROW, WIDE))
FILL_WINDOWS = opframe.CudaKernel("fill.cu", "fill_windows", WIDTHS, WORDS)
MARK_SLOTS = opframe.CudaKernel("entries.cu", "mark_slots", WORDS, WORDS)
LIST_KEYS = opframe.CudaKernel("entries.cu", "list_keys", WORDS)
WRITE_DENSE = opframe.CudaKernel("entries.cu", "write_dense", WIDTHS, WORDS)
WRITE_FEW = opframe.CudaKernel("entries.cu", "write_few", WORDS, WORDS)
WRITE_SORTED = opframe.CudaKernel("entries.cu", "write_sorted", WORDS, WORDS, WORDS)
LOOK_UP = opframe.CudaKernel("entries.cu", "look_up", WIDTHS, WORDS)
TABLE = struct.Struct("PPPQQii")  # struct Table, in table.cuh

# As in entries.cu.
FEW_THREADS, FEW_KEYS_PER_BLOCK = 1024, 32
LOOK_UP_THREADS, LOOKED_UP_EACH = 256, 4
# Up to this many keys, comparing each with all the others is quicker than a sort's launches.
MAX_COMPARED = 1 << 12
# A block's cache has room for a sample, and otherwise is not far larger than what can fill it.
MIN_CACHE_BITS = 11
# Shared memory that a block takes besides its cache.
RESERVED_BYTES = 1 << 10
# Each key that a cache takes costs an atomic, and later ones are seldom common.
MAX_CACHED = 1 << 13
# Reading x this many times costs less than counting it in global memory.
MAX_WINDOWS = 4
# Where a table starts in its memory, in bytes.
KEYS = 8 * TOTALS_WORDS


class Table(NamedTuple):
    """`memory` starts with the `Totals` of elements.cuh, and then has the keys, if any."""

    packed: bytes
    variant: tuple[np.dtype, np.dtype]
    counts: int
    memory: Tensor


def slot_bytes(x: Tensor, wanted: Wanted, hashed: bool) -> int:
    return hashed * max(x.dtype.itemsize, 4) + (1 + wanted.firsts) * word_for(x.size).itemsize


def new_table(
    ctx: CUDAContext, x: Tensor, wanted: Wanted, slots: int, base: int | None, seed: int
) -> Table:
    """A dense table from the key `base`, or else a hashed one."""
    word, width, hashed = word_for(x.size), x.dtype.itemsize, base is None
    room = slots + slots % 2  # Each array starts on a word.
    counts = KEYS + hashed * room * max(width, 4)
    firsts = counts + room * word.itemsize
    memory = ctx.zeros((firsts + wanted.firsts * room * word.itemsize) // 8, WIDE)
    start = memory.ptr
    packed = TABLE.pack(
        (start + KEYS) * hashed, start + counts, (start + firsts) * wanted.firsts, base or 0, seed,
        slots.bit_length() - 1, wanted.counts,
    )  # fmt: skip
    return Table(packed, (BITS[width], word), start + counts, memory)


def fill(
    ctx: CUDAContext, x: Tensor, wanted: Wanted, table: Table, box: Any, trial_keys: int = 0
) -> None:
    """The mailbox's FLAG is set if the table is too small, or a block meets over `trial_keys`."""
    blocks, word = blocks_for(ctx, x), table.variant[1]
    entry_bytes = max(x.dtype.itemsize, 4) + (wanted.counts + wanted.firsts) * word.itemsize
    most = min((ctx.device.shared_memory - RESERVED_BYTES) // entry_bytes, 4 * x.size // blocks)
    cache_bits = max(most.bit_length() - 1, MIN_CACHE_BITS)
    most_keys = min(trial_keys or MAX_CACHED, 1 << cache_bits - 1)
    box.words[FLAG] = 0
    source = elements(x, table.memory.ptr, box)
    ctx.launch(
        FILL_TABLE[table.variant], blocks, THREADS, source, table.packed, cache_bits, most_keys,
        trial_keys > 0, box.ptr + 8 * FLAG, shared=entry_bytes << cache_bits,
    )  # fmt: skip
    if trial_keys:  # Queued at once, so that the GPU need not wait for the host if the trial fails.
        kernel = SURVEY[table.variant[0]]
        ctx.launch(kernel, blocks, THREADS, source, True, box.ptr + 8 * LATE_SURVEY)


def mark_slots(
    ctx: CUDAContext, table: Table, slots: int, held: np.dtype, address: int, box: Any
) -> Marks:
    marks, kernel = new_marks(ctx, slots, box), MARK_SLOTS[held, table.variant[1]]
    ctx.launch(kernel, marks.spans, MARK_THREADS, marks.packed, address, table.counts)
    return marks


def look_up(
    ctx: CUDAContext, x: Tensor, table: Table, marks: Marks, inverse: Tensor | None
) -> None:
    if inverse is not None:
        ctx.launch(
            LOOK_UP[table.variant], -(-x.size // (LOOK_UP_THREADS * LOOKED_UP_EACH)),
            LOOK_UP_THREADS, x, x.size, kind_of(x.dtype), table.packed, marks.packed,
            indices(inverse),
        )  # fmt: skip


def by_dense_table(
    ctx: CUDAContext, x: Tensor, wanted: Wanted, low: int, high: int, box: Any
) -> Groups:
    slots = high - low + 1
    table = new_table(ctx, x, wanted, slots, low, 0)
    each = slot_bytes(x, wanted, hashed=False)
    windows = -(-slots // ((ctx.device.shared_memory - RESERVED_BYTES) // each))
    if windows <= MAX_WINDOWS:
        width, blocks = -(-slots // windows), blocks_for(ctx, x)
        grid = (
            blocks if windows == 1 else (min(blocks, ctx.device.sm_count // windows or 1), windows)
        )
        source = elements(x, table.memory.ptr, box)
        kernel = FILL_WINDOWS[table.variant]
        ctx.launch(kernel, grid, THREADS, source, table.packed, width, shared=width * each)
    else:
        fill(ctx, x, wanted, table, box)
    marks = mark_slots(ctx, table, slots, table.variant[1], table.counts, box)
    inverse = new_inverse(ctx, x, wanted)
    look_up(ctx, x, table, marks, inverse)
    keys = ctx.receive(box)  # A sync, for the size of the outputs.

    def write(outputs: bytes) -> None:
        kernel = WRITE_DENSE[table.variant]
        ctx.launch(kernel, marks.blocks, TILE_THREADS, marks.packed, table.packed, outputs)

    return write_groups(ctx, x, wanted, keys, inverse, table.memory.ptr, box, write)


def by_hashed_table(
    ctx: CUDAContext, x: Tensor, wanted: Wanted, bits: int, found: Survey | None, box: Any
) -> Groups | Survey:
    """Gives a survey if 2^bits slots are too few. Given none, it is a trial that gives up early."""
    slots, key = 1 << bits, WIDE if x.dtype.itemsize == 8 else NARROW
    table = new_table(ctx, x, wanted, slots, None, box.key)
    fill(ctx, x, wanted, table, box, 0 if found else slots // 8)
    marks = mark_slots(ctx, table, slots, key, table.memory.ptr + KEYS, box)
    listed = ctx.empty(slots, key)
    ctx.launch(
        LIST_KEYS[key], marks.blocks, TILE_THREADS, marks.packed, table.memory.ptr + KEYS, listed
    )
    keys = ctx.receive(box)  # A sync, for the size of the outputs.
    if box.words[FLAG]:
        return survey(ctx, x, box) if found else read_survey(box, LATE_SURVEY, table.memory)
    inverse = new_inverse(ctx, x, wanted)

    def write(outputs: bytes) -> None:
        if keys <= MAX_COMPARED:
            kernel, blocks = WRITE_FEW[table.variant], -(-keys // FEW_KEYS_PER_BLOCK)
            ctx.launch(kernel, blocks, FEW_THREADS, listed, keys, table.packed, outputs)
        else:
            if found is None or keys <= MAX_MERGED:
                items, base = sort_short(ctx, listed, keys), 0
            else:
                base = found.low
                items = sort_range(ctx, listed, keys, base, found.high, False, box)
            kernel, blocks = (
                WRITE_SORTED[(*table.variant, items.dtype)],
                -(-keys // LOOK_UP_THREADS),
            )
            stride = items.shape[1]
            ctx.launch(
                kernel, blocks, LOOK_UP_THREADS, items, stride, keys, base, table.packed, outputs
            )
        look_up(ctx, x, table, marks, inverse)

    return write_groups(ctx, x, wanted, keys, inverse, table.memory.ptr, box, write)

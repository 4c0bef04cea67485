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
from .cuda_elements import FLAG, THREADS, Survey, blocks_for, elements
from .cuda_outputs import indices, new_inverse, write_groups
from .groups import Groups, Wanted

WIDTHS = list(BITS.values())
FILL_TABLE = opframe.CudaKernel("fill.cu", "fill_table", WIDTHS, (NARROW, NARROW, NARROW, WIDE))
MARK_SLOTS = opframe.CudaKernel("entries.cu", "mark_slots", WORDS)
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
NO_LIMIT = 1 << 30


class Filled(NamedTuple):
    """A table, the `marks` of its slots in use, and the memory that holds it."""

    packed: bytes
    variant: tuple[np.dtype, np.dtype]
    marks: Marks
    memory: Tensor


def slot_bytes(x: Tensor, wanted: Wanted, hashed: bool) -> int:
    return hashed * max(x.dtype.itemsize, 4) + (1 + wanted.firsts) * word_for(x.size).itemsize


def fill(
    ctx: CUDAContext,
    x: Tensor,
    wanted: Wanted,
    box: Any,
    slots: int,
    base: int | None,
    most_keys: int = NO_LIMIT,
) -> Filled:
    """Fill a dense table from the key `base`, or else a hashed one. The mailbox gets its size."""
    word, key_bytes = word_for(x.size), max(x.dtype.itemsize, 4)
    # The first word is for the first zero, and each array starts on a word.
    room, hashed = slots + slots % 2, base is None
    memory = ctx.zeros(1 + room * slot_bytes(x, wanted, hashed) // 8, WIDE)
    keys = memory.ptr + 8
    counts = keys + hashed * room * key_bytes
    firsts = counts + room * word.itemsize
    table = TABLE.pack(
        keys * hashed, counts, firsts * wanted.firsts, base or 0, box.key,
        slots.bit_length() - 1, wanted.counts,
    )  # fmt: skip

    blocks, device = blocks_for(ctx, x), ctx.device
    entry_bytes = key_bytes + (wanted.counts + wanted.firsts) * word.itemsize
    most = min(
        (device.shared_memory - RESERVED_BYTES) // entry_bytes, 4 * x.size // blocks, 64 * slots
    )
    cache_bits = max(most.bit_length() - 1, MIN_CACHE_BITS)
    if most_keys != NO_LIMIT:
        most_keys = min(most_keys, 1 << cache_bits - 1)
    variant = BITS[x.dtype.itemsize], word
    box.words[FLAG] = 0
    ctx.launch(
        FILL_TABLE[variant], blocks, THREADS, elements(x, memory.ptr, box), table, cache_bits,
        most_keys, box.ptr + 8 * FLAG, shared=entry_bytes << cache_bits,
    )  # fmt: skip
    marks = new_marks(ctx, slots, box)
    ctx.launch(MARK_SLOTS[word], marks.spans, MARK_THREADS, marks.packed, counts)
    return Filled(table, variant, marks, memory)


def look_up(ctx: CUDAContext, x: Tensor, table: Filled, inverse: Tensor | None) -> None:
    if inverse is not None:
        ctx.launch(
            LOOK_UP[table.variant], -(-x.size // (LOOK_UP_THREADS * LOOKED_UP_EACH)),
            LOOK_UP_THREADS, x, x.size, kind_of(x.dtype), table.packed, table.marks.packed,
            indices(inverse),
        )  # fmt: skip


def by_dense_table(
    ctx: CUDAContext, x: Tensor, wanted: Wanted, low: int, high: int, box: Any
) -> Groups:
    table = fill(ctx, x, wanted, box, high - low + 1, low)
    marks, inverse = table.marks, new_inverse(ctx, x, wanted)
    look_up(ctx, x, table, inverse)
    keys = ctx.receive(box)  # A sync, for the size of the outputs.

    def write(outputs: bytes) -> None:
        kernel = WRITE_DENSE[table.variant]
        ctx.launch(kernel, marks.blocks, TILE_THREADS, marks.packed, table.packed, outputs)

    return write_groups(ctx, x, wanted, keys, inverse, table.memory.ptr, box, write)


def by_hashed_table(
    ctx: CUDAContext, x: Tensor, wanted: Wanted, bits: int, found: Survey | None, box: Any
) -> Groups | None:
    """None if 2^bits slots are too few. With no survey it gives up as soon as that looks likely."""
    slots, key = 1 << bits, WIDE if x.dtype.itemsize == 8 else NARROW
    table = fill(ctx, x, wanted, box, slots, None, NO_LIMIT if found else slots // 4)
    marks, listed = table.marks, ctx.empty(slots, key)
    ctx.launch(
        LIST_KEYS[key], marks.blocks, TILE_THREADS, marks.packed, table.memory.ptr + 8, listed
    )
    keys = ctx.receive(box)  # A sync, for the size of the outputs.
    if box.words[FLAG]:
        return None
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
        look_up(ctx, x, table, inverse)

    return write_groups(ctx, x, wanted, keys, inverse, table.memory.ptr, box, write)

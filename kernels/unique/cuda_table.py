"""Few distinct values, or a narrow range of them, on the GPU: a table with a slot for each."""

from typing import Any

import opframe
from opframe import CUDAContext, Tensor

from ..common.compact.cuda import MARK_THREADS, TILE_THREADS, Marks, new_marks
from ..common.sort.cuda import BITS, NARROW, WIDE, WORDS, kind_of
from ..common.sort.cuda_leading import skippable_bits, sort_range
from ..common.sort.cuda_merge import MAX_MERGED, sort_short
from .cuda_elements import FLAG, LATE_SURVEY, Survey, read_survey, survey
from .cuda_fill import TRIAL_SLOTS, Table, fill_dense, fill_hashed, fill_trial
from .cuda_outputs import indices, new_groups, new_inverse, trimmed, write_groups
from .groups import Groups, Wanted

WIDTHS = BITS[1], WIDE
MARK_SLOTS = opframe.CudaKernel("entries.cu", "mark_slots", WORDS, WORDS)
LIST_KEYS = opframe.CudaKernel("entries.cu", "list_keys", WORDS)
WRITE_DENSE = opframe.CudaKernel("entries.cu", "write_dense", WIDTHS, WORDS)
WRITE_FEW = opframe.CudaKernel("entries.cu", "write_few", WIDTHS, WORDS)
WRITE_SORTED = opframe.CudaKernel("entries.cu", "write_sorted", WORDS, WORDS, WORDS)
LOOK_UP = opframe.CudaKernel("entries.cu", "look_up", WIDTHS, WORDS)

# As in entries.cu.
MAX_FEW, FEW_THREADS, FEW_KEYS_PER_BLOCK = 4096, 1024, 32
THREADS, LOOKED_UP_EACH = 256, 4


def by_trial(ctx: CUDAContext, x: Tensor, wanted: Wanted, box: Any) -> Groups | Survey:
    """The groups if they are few, and else a survey."""
    table = fill_trial(ctx, x, wanted, box)
    if groups := write_few(ctx, x, wanted, table, box):
        return groups
    if box.words[FLAG]:
        return read_survey(box, LATE_SURVEY, table.memory)
    return from_hashed(ctx, x, wanted, table, None, box)


def by_dense_table(
    ctx: CUDAContext, x: Tensor, wanted: Wanted, low: int, slots: int, box: Any
) -> Groups:
    table = fill_dense(ctx, x, wanted, low, slots, box)
    if slots <= MAX_FEW and (groups := write_few(ctx, x, wanted, table, box)):
        return groups
    marks, word = new_marks(ctx, slots, box), table.variant[1]
    ctx.launch(
        MARK_SLOTS[word, word], marks.spans, MARK_THREADS, marks.packed, table.counts, table.counts
    )
    inverse = new_inverse(ctx, x, wanted)
    look_up(ctx, x, table, marks, inverse)
    keys = ctx.receive(box)  # A sync, for the size of the outputs.

    def write(outputs: bytes) -> None:
        kernel = WRITE_DENSE[table.variant]
        ctx.launch(kernel, marks.blocks, TILE_THREADS, marks.packed, table.packed, outputs)

    return write_groups(ctx, x, wanted, keys, inverse, table.memory.ptr, box, write)


def by_hashed_table(
    ctx: CUDAContext, x: Tensor, wanted: Wanted, slots: int, found: Survey, box: Any
) -> Groups | Survey:
    """Gives a new survey if, by a rare chance, the slots are too few."""
    table = fill_hashed(ctx, x, wanted, slots, box)
    if slots <= TRIAL_SLOTS and (groups := write_few(ctx, x, wanted, table, box)):
        return groups
    return from_hashed(ctx, x, wanted, table, found, box)


def write_few(ctx: CUDAContext, x: Tensor, wanted: Wanted, table: Table, box: Any) -> Groups | None:
    """One launch from a small table to the outputs. None if it holds a NaN, or too many keys."""
    room = min(table.slots, MAX_FEW)
    inverse = new_inverse(ctx, x, wanted)
    groups, outputs = new_groups(ctx, x, wanted, room, inverse, table.memory.ptr)
    ctx.launch(
        WRITE_FEW[table.variant], -(-room // FEW_KEYS_PER_BLOCK), FEW_THREADS, table.packed,
        table.slots, table.memory, outputs, box.ptr, box.key,
    )  # fmt: skip
    if not (size := ctx.receive(box)):  # A sync, for the size of the outputs.
        return None
    look_up(ctx, x, table, None, inverse)
    return trimmed(ctx, groups, size)


def from_hashed(
    ctx: CUDAContext, x: Tensor, wanted: Wanted, table: Table, found: Survey | None, box: Any
) -> Groups | Survey:
    """List the table's keys and sort them."""
    key = WIDE if x.dtype.itemsize == 8 else NARROW
    marks, kernel = new_marks(ctx, table.slots, box), MARK_SLOTS[key, table.variant[1]]
    ctx.launch(kernel, marks.spans, MARK_THREADS, marks.packed, table.keys, table.counts)
    listed = ctx.empty(table.slots, key)
    ctx.launch(LIST_KEYS[key], marks.blocks, TILE_THREADS, marks.packed, table.keys, listed)
    inverse = new_inverse(ctx, x, wanted)
    low, high, skipped = 0, 2 ** (8 * x.dtype.itemsize) - 1, 0
    if found and found.distinct > MAX_MERGED:
        # The list is in no order, so the part that is sure to be there does for a sample.
        low, high, sure = found.low, found.high, min(found.distinct * 3 // 4, table.slots)
        skipped = skippable_bits(ctx, listed, sure, low, high, box)
    keys = ctx.receive(box)  # A sync, for the size of the outputs.
    if box.words[FLAG]:
        return survey(ctx, x, box)
    if keys <= MAX_MERGED:
        items, low = sort_short(ctx, listed, keys), 0
    else:
        items = sort_range(ctx, listed, keys, low, high, skipped, positions=False)

    def write(outputs: bytes) -> None:
        kernel, blocks = WRITE_SORTED[(*table.variant, items.dtype)], -(-keys // THREADS)
        ctx.launch(kernel, blocks, THREADS, items, items.shape[1], keys, low, table.packed, outputs)
        look_up(ctx, x, table, None, inverse)

    return write_groups(ctx, x, wanted, keys, inverse, table.memory.ptr, box, write)


def look_up(
    ctx: CUDAContext, x: Tensor, table: Table, marks: Marks | None, inverse: Tensor | None
) -> None:
    """The ranks are in the `marks` of a dense table, or else in the table."""
    if inverse is not None:
        ctx.launch(
            LOOK_UP[table.variant], -(-x.size // (THREADS * LOOKED_UP_EACH)), THREADS, x, x.size,
            kind_of(x.dtype), table.packed, marks.packed if marks else b"", indices(inverse),
        )  # fmt: skip

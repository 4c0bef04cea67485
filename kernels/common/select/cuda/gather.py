"""`top_k` for any k: select the value in the last place, gather what is no worse, and sort that."""

import struct

import opframe
from opframe import CUDAContext, Tensor

from ...sort.cuda import NARROW, WORDS, sort_items, word_for
from .. import GREATEST, LOWER, Ranks, Rows
from . import ranks_in_grid
from .batches import Batch, batches, view
from .best import Best
from .keys import QUAD, TYPES, element_type, key_type, quads_in
from .ranks import at_ranks

TALLY_SPANS = opframe.CudaKernel("gather.cu", "tally_spans", TYPES[:1])
GATHER_SPANS = opframe.CudaKernel("gather.cu", "gather_spans", TYPES[:2], WORDS)
WRITE_ITEMS = opframe.CudaKernel("gather.cu", "write_items", TYPES[:2], WORDS)

# As in gather.cu.
THREADS, TILE = 256, 2048
SPANS = struct.Struct("PPPqQII")
# What the shared memory of gather_spans allows.
BLOCKS_PER_SM = 6
# A block counts in 32 bits.
MAX_TILES = 1 << 19
RESULTS_PER_BLOCK = 4 * THREADS


def by_gathering(
    ctx: CUDAContext, x: Tensor, rows: Rows, largest: bool, ordered: bool, best: Best
) -> None:
    length, k = rows.length, best.k
    word = max(key_type(x.dtype), word_for(length))
    in_place = word == NARROW and rows.inner == 1  # an item is then as large as its index
    last_place = Ranks((0.0,), LOWER, GREATEST, length - k if largest else k - 1)

    def fill(batch: Batch) -> None:
        x, first, count, _ = batch
        bounds = ctx.empty(count, x.dtype)
        at_ranks(ctx, x, Rows(count, length, 1), last_place, bounds, ctx.empty(count, "int64"))
        shape = count * k, 2
        items = (
            view(best.indices, 8 * k * first, shape, word) if in_place else ctx.empty(shape, word)
        )
        gather(ctx, batch, length, bounds, best, items)
        if ordered:
            items = sort_items(ctx, items, count, k, range(8 * x.dtype.itemsize)).items
        per_row, kernel = ctx.blocks(k, RESULTS_PER_BLOCK), WRITE_ITEMS[element_type(x.dtype), word]
        ctx.launch(kernel, count * per_row, THREADS, x, length, items, per_row, best.packed(first))

    item_lists = ordered + (not in_place)
    scratch = 2 * word.itemsize * k * item_lists + ranks_in_grid.scratch_bytes(length, 1)
    for batch in batches(ctx, x, rows, scratch):
        fill(batch)


def gather(
    ctx: CUDAContext, batch: Batch, length: int, bounds: Tensor, best: Best, items: Tensor
) -> None:
    x, _, count, _ = batch
    row_tiles = -(-QUAD * quads_in(length) // TILE)
    most_spans = max(BLOCKS_PER_SM * ctx.device.sm_count // count, 1)
    tiles = min(-(-row_tiles // most_spans), MAX_TILES)
    spans = -(-row_tiles // tiles)
    tallies = ctx.empty((count * spans, 2), "uint64")
    packed = SPANS.pack(x.ptr, bounds.ptr, tallies.ptr, length, best.flip, spans, tiles)
    element = element_type(x.dtype)
    ctx.launch(TALLY_SPANS[element], count * spans, THREADS, packed)
    ctx.launch(GATHER_SPANS[element, items.dtype], count * spans, THREADS, packed, best.k, items)

"""`reduce_by_id` in one launch: for small calls, and for slabs that each fit one block."""

import functools
from typing import Any

import opframe
from opframe import CUDAContext, Tensor

from ...dtypes import INTEGERS
from ..cuda_routes import packed, verdict_for
from ..pools import read_as
from ..routes import Routes
from .terms import SOME_DTYPES, SOME_POOLS, shared_cell_bytes

REDUCE = opframe.CudaKernel("block.cu", "reduce_in_block", SOME_DTYPES, INTEGERS[:4], SOME_POOLS)

THREADS = 1024  # As in block.cu.
# In a small call, a block visits up to this many rows times columns.
MAX_VISITS = 1 << 15
# Fewer columns would waste most of each read and write.
MIN_ACROSS = 4
# As many as a large GPU runs at once. More would each read the ids again, in turn.
MAX_BLOCKS = 256
# Slots are shared out further until there are this many blocks, for the sake of their rows.
ENOUGH_BLOCKS = 128
# So many slabs fill a GPU with a block each, if they have the rows to keep one busy. Wider rows are
# fetched as quickly in any order.
MIN_SLABS, SLAB_LENGTHS, MAX_SLAB_WIDTH = 65, range(1 << 10, 1 << 27), 8


@functools.lru_cache(maxsize=256)
def share_out(outer: int, length: int, slots: int, width: int, room: int) -> tuple[int, int] | None:
    """The columns and the slots of a block that has `room` for so many cells, if blocks suit."""
    columns = outer * width
    if length * min(width, MIN_ACROSS) <= MAX_VISITS:
        across = min(columns, max(MIN_ACROSS, THREADS // length), MAX_VISITS // length)
        groups = -(-columns // across)
        span = min(-(-slots // (ENOUGH_BLOCKS // groups or 1)), room // across)
        if groups * -(-slots // span) <= MAX_BLOCKS:
            return across, span
    many_slabs = outer >= MIN_SLABS and length in SLAB_LENGTHS and width <= MAX_SLAB_WIDTH
    if many_slabs and slots * width <= room and columns < 2**31:
        slabs = min(MAX_VISITS // (2 * length * width), room // (slots * width), MIN_ACROSS)
        return width * (slabs or 1), slots
    return None


def reduce_in_blocks(
    ctx: CUDAContext,
    routes: Routes,
    share: tuple[int, int],
    values: Tensor,
    out: Tensor,
    pool: int,
    base: Tensor | None,
    alpha: Any,
) -> None:
    (ids, outer, _, slots, width, *_), (across, span) = routes, share
    dtype, columns = read_as(values.dtype, pool), outer * width
    ctx.launch(
        REDUCE[dtype, ids.dtype, pool], (-(-columns // across), -(-slots // span)), THREADS,
        packed(routes, verdict_for(ctx, routes)), values, base, alpha, columns, across, span, out,
        shared=across * span * shared_cell_bytes(dtype, pool),
    )  # fmt: skip

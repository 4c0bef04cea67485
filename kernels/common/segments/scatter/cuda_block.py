"""`reduce_by_id` in one launch, for a call so small that launches cost the most."""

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
# A block visits up to this many rows times columns.
MAX_VISITS = 1 << 15
# Fewer columns would waste most of each read and write.
MIN_ACROSS = 4
# As many as a large GPU runs at once. More would each read the ids again, in turn.
MAX_BLOCKS = 256
# Slots are shared out further until there are this many blocks, for the sake of their rows.
ENOUGH_BLOCKS = 128


@functools.lru_cache(maxsize=256)
def share_out(outer: int, length: int, slots: int, width: int, room: int) -> tuple[int, int] | None:
    """The columns and the slots of a block that has `room` for so many cells, or None."""
    columns = outer * width
    if length * min(width, MIN_ACROSS) > MAX_VISITS:
        return None
    across = min(columns, max(MIN_ACROSS, THREADS // length), MAX_VISITS // length)
    groups = -(-columns // across)
    span = min(-(-slots // (ENOUGH_BLOCKS // groups or 1)), room // across)
    return (across, span) if groups * -(-slots // span) <= MAX_BLOCKS else None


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

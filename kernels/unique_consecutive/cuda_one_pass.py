"""The launch of one_pass.cu, for elements too wide and too many to be read twice."""

from typing import Any

import numpy as np

import opframe

from ..common.compact.cuda import COMPARED_AS
from ..common.dtypes import IDS

ONE_PASS = opframe.CudaKernel("one_pass.cu", "one_pass", ("uint64", "float64"), IDS)

# As in one_pass.cu.
THREADS, TILE = 512, 8192
POST_BYTES, TICKET_BYTES = 32, 8
# Up to this many times the L2 cache, enough of a second read comes from there.
MAX_REREAD = 3
# The outputs are written before their size is known, into room for the worst case or this much.
MAX_ROOM_BYTES = 1 << 30
FEW_RUNS = 4096


def suits(ctx: opframe.CUDAContext, x: opframe.Tensor) -> bool:
    return x.dtype.itemsize == 8 and x.nbytes > MAX_REREAD * ctx.device.l2_bytes


def in_one_pass(
    ctx: opframe.CUDAContext,
    box: Any,
    x: opframe.Tensor,
    index: opframe.Tensor | None,
    return_counts: bool,
    dtype: np.dtype,
) -> tuple[opframe.Tensor, opframe.Tensor | None, opframe.Tensor | None] | None:
    """The op's outputs for a flat `x`, or None if it has more runs than there is room for."""
    tiles = -(-x.size // TILE)
    room = min(x.size, MAX_ROOM_BYTES // (8 + return_counts * dtype.itemsize))
    # The blocks post their sums past the end of `firsts`, which saves an allocation.
    firsts = ctx.empty(room + (POST_BYTES * tiles + TICKET_BYTES) // 8, x.dtype)
    counts = ctx.empty(room, dtype) if return_counts else None
    arguments = x, x.size, firsts.ptr + 8 * room, box.key, room, firsts, index, counts, box.ptr
    ctx.launch(ONE_PASS[COMPARED_AS[x.dtype], dtype], tiles, THREADS, *arguments)
    # While the host would only wait, it copies out the start, in case there are few runs.
    few = ctx.trim(firsts, min(room, FEW_RUNS))
    runs = ctx.receive(box)  # A sync, for the size of the outputs.
    if runs > room:
        return None
    out = ctx.trim(firsts if runs > few.size else few, runs)
    return out, index, None if counts is None else ctx.trim(counts, runs)

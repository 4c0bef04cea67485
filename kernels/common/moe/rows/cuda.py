"""Moving rows between token order and expert order, on the GPU."""

import math

import numpy as np

import opframe

from ...dtypes import FLOATS, INTEGERS, PARTS
from ..rules import BAD_SLOT, REPEATED_SLOT

# The packs of a row that a thread holds, by whether they are 16 bytes: enough loads in flight to
# fill the memory bus.
SCATTER_PACKS = {True: 4, False: 16}
GATHER_PACKS = {True: 2, False: 8}
TYPES = FLOATS, FLOATS, INTEGERS, (False, True)
MARK_ROWS = opframe.CudaKernel("scatter_rows.cu", "mark_rows", INTEGERS)
SCATTER_ROWS = opframe.CudaKernel(
    "scatter_rows.cu", "scatter_rows", (*FLOATS, "uint8"), *TYPES[1:], (16, 4)
)
GATHER_ROWS = opframe.CudaKernel("gather_rows.cu", "gather_rows", *TYPES, (8, 2), (1, 1, 2, 2))

THREADS = 256
# Many more blocks than are resident, so that the last to finish are short.
BLOCKS_PER_SM = 1024
# Up to this many slots and rows, one block marks them in less time than zeroing the bitmap takes.
MAX_ONE_BLOCK_MARK = 8192
# Rows that are only copied go by the widest words that they are made of.
COPIED_AS = {1: "uint8", 2: "float16", 4: "float32", 8: "float64"}


def aligned(a: opframe.Tensor, b: opframe.Tensor) -> bool:
    """Whether every row of two matrices of one width starts on a 16-byte boundary."""
    return (a.ptr | b.ptr | a.shape[1] * a.dtype.itemsize) % 16 == 0


def scatter(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    slots: opframe.Tensor,
    weights: opframe.Tensor | None,
    y: opframe.Tensor,
) -> None:
    """y[slots[s, j]] = weights[s, j] * x[s], and the other rows are zero."""
    tokens, k = slots.shape
    rows, width = y.shape
    words = -(-rows // 32)
    if max(slots.size, rows) <= MAX_ONE_BLOCK_MARK:
        taken, blocks, threads = ctx.empty((words,), "int32"), 1, 1024
    else:
        taken = ctx.zeros((words,), "int32")
        blocks, threads = max(2, ctx.blocks(slots.size, THREADS, per_sm=8)), THREADS
    bad, repeated = ctx.verdict(BAD_SLOT, wait=False), ctx.verdict(REPEATED_SLOT, wait=False)
    ctx.launch(
        MARK_ROWS[slots.dtype], blocks, threads, slots, slots.size, rows, taken, bad, repeated
    )

    wide = aligned(x, y)
    packs = SCATTER_PACKS[wide]
    if weights is None:
        row_bytes = width * x.dtype.itemsize
        itemsize = math.gcd(8, row_bytes, x.ptr, y.ptr)
        dtype, width = COPIED_AS[itemsize], row_bytes // itemsize
        kernel = SCATTER_ROWS[dtype, dtype, slots.dtype, wide, packs]
    else:
        itemsize = x.dtype.itemsize
        kernel = SCATTER_ROWS[x.dtype, weights.dtype, slots.dtype, wide, packs]
    lanes = _lanes(width, itemsize, wide, packs)
    blocks = ctx.blocks(max(tokens, words) * lanes, THREADS, per_sm=BLOCKS_PER_SM)
    ctx.launch(kernel, blocks, THREADS, x, slots, weights, taken, y, tokens, k, rows, width)


def gather(
    ctx: opframe.CUDAContext,
    y: opframe.Tensor,
    slots: opframe.Tensor,
    weights: opframe.Tensor | None,
    out: opframe.Tensor,
) -> None:
    """out[s] = the sum over j of weights[s, j] * y[slots[s, j]]."""
    tokens, k = slots.shape
    wide = aligned(y, out)
    packs, batch = GATHER_PACKS[wide], 2 if k > 1 else 1
    (rows, width), dtype = y.shape, y.dtype
    if dtype.kind == "c":
        width, dtype = 2 * width, np.dtype(PARTS[dtype.name])
    weight_dtype = dtype if weights is None else weights.dtype
    kernel = GATHER_ROWS[dtype, weight_dtype, slots.dtype, wide, packs, batch]
    lanes = _lanes(width, dtype.itemsize, wide, packs)
    blocks = ctx.blocks(tokens * max(lanes, 1), THREADS, per_sm=BLOCKS_PER_SM)
    bad = ctx.verdict(BAD_SLOT, wait=False)
    ctx.launch(kernel, blocks, THREADS, y, slots, weights, out, tokens, k, rows, width, bad)


def _lanes(width: int, itemsize: int, wide: bool, packs: int) -> int:
    """How many threads share a row."""
    return -(-width // (packs * 16 // itemsize if wide else packs))

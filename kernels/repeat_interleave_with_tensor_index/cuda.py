"""The CUDA steps of repeat_interleave_with_tensor_index."""

import opframe

from ..common.mailbox import box_verdict, report_from_box
from ..common.take.cuda import take
from .meta import checked_total, signed

BITS = {1: "uint8", 2: "uint16", 4: "uint32", 8: "uint64"}
# Counts are of any integer type.
COUNTS = ("int64", "uint8")
ADD_UP_TILES = opframe.CudaKernel("offsets.cu", "add_up_tiles", COUNTS)
SCAN_TILES = opframe.CudaKernel("offsets.cu", "scan_tiles", COUNTS)
EXPAND = opframe.CudaKernel("expand.cu", "expand", tuple(BITS.values()), COUNTS)

# As in tile.cuh.
THREADS = 256
TILE = 1024
# The scan is one block, so it is as large as can be.
SCAN_THREADS = 1024
# The scan's block adds up this many tiles itself in less time than another launch takes.
MAX_LONE_TILES = 64
# A block numbers its outputs in 32 bits.
MAX_SHARE = 1 << 30


def add_up(
    ctx: opframe.CUDAContext, repeats: opframe.Tensor, rows: int | None, mismatch: str
) -> tuple[opframe.Tensor, int]:
    """Where each tile of `repeats` starts in the output, and its rows: read back if not given.

    `mismatch` is what to say if they are given, and wrong.
    """
    dtype, message = signed(repeats.dtype)
    if rows is None:
        box = ctx.mailbox("pass output_size")
        total, negative, wrong_total = box.ptr, box_verdict(box), None
    else:
        total, negative, wrong_total = None, ctx.verdict(message), ctx.verdict(mismatch)
    length, tiles = repeats.size, -(-repeats.size // TILE)
    offsets = ctx.empty(tiles + 1, "int64")
    lone = tiles <= MAX_LONE_TILES
    if not lone:
        kernel, blocks = ADD_UP_TILES[dtype], ctx.blocks(tiles, THREADS // 32, per_sm=32)
        ctx.launch(kernel, blocks, THREADS, repeats, length, offsets, negative)
    arguments = repeats if lone else None, length, offsets, negative, total, rows or 0, wrong_total
    ctx.launch(SCAN_TILES[dtype], 1, SCAN_THREADS, *arguments)
    if rows is None:
        ctx.synchronize()  # A sync, for the size of the output.
        rows = box.words[0]
        report_from_box(ctx, box, message)
    return offsets, checked_total(rows)


def expand(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor | None,
    repeats: opframe.Tensor,
    offsets: opframe.Tensor,
    out: opframe.Tensor,
) -> None:
    """Fill `out` with the repeated elements of `x`, or with no `x` with their positions."""
    kernel = EXPAND[BITS[out.dtype.itemsize], signed(repeats.dtype)[0]]
    blocks = ctx.blocks(out.size + repeats.size, TILE, per_sm=12) + out.size // MAX_SHARE
    ctx.launch(kernel, blocks, THREADS, x, repeats, repeats.size, offsets, out, out.size)


def repeat_slices(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    repeats: opframe.Tensor,
    offsets: opframe.Tensor,
    out: opframe.Tensor,
    rows: int,
    inner: int,
) -> None:
    """List the slice of `x` that each of the output's `rows` repeats, and gather those."""
    sources = ctx.empty(rows, "int64")
    expand(ctx, None, repeats, offsets, sources)
    take(ctx, x, sources, out, repeats.size, rows, inner)

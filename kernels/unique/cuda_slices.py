"""Integer keys for slices, on the GPU. slices.py says what they are for."""

import struct

import opframe
from opframe import CUDAContext, Tensor

from ..common.cursor import COORDINATES, THREADS, coordinates
from ..common.sort.cuda import BITS, WIDE, kind_of
from .cuda_elements import ADVICE, FLAG, HAS_NAN, survey
from .cuda_outputs import indices
from .groups import Groups, Slices
from .slices import SHUFFLE, UNSHUFFLE

WIDTHS = BITS[1], BITS[8]
WRITE_LEADING = opframe.CudaKernel("slices.cu", "write_leading", WIDTHS)
DRAW_PIVOTS = opframe.CudaKernel("slices.cu", "draw_pivots")
COMPARE_WITH_PIVOTS = opframe.CudaKernel("slices.cu", "compare_with_pivots", WIDTHS, COORDINATES)
WRITE_SPLITTING = opframe.CudaKernel("slices.cu", "write_splitting", WIDTHS)
SLICES = struct.Struct("P4qQi")  # struct Slices, in slices.cu
DRAWN = struct.Struct("PQQ")  # the rest of struct Pivots, in slices.cu

# The threads that start together all try an atomic, perhaps on one word, so they are few.
DRAWING_BLOCKS_PER_SM = 2


def packed(x: Tensor, slices: Slices) -> bytes:
    return SLICES.pack(x.ptr, *slices, kind_of(x.dtype))


def key_range(ctx: CUDAContext, x: Tensor) -> tuple[int, int, bool]:
    """Bounds on the keys, and whether there is a NaN."""
    box = ctx.mailbox(ADVICE)
    if not x.size:
        return 0, 0, False
    found = survey(ctx, x, box)
    return found.low, found.high, bool(box.words[HAS_NAN])


def leading_keys(ctx: CUDAContext, x: Tensor, slices: Slices, bits: int, keys: Tensor) -> None:
    """Write each slice's first `bits` bits."""
    kernel, blocks = WRITE_LEADING[BITS[x.dtype.itemsize]], -(-slices.length // THREADS)
    ctx.launch(kernel, blocks, THREADS, packed(x, slices), bits, indices(keys))


def splitting_keys(
    ctx: CUDAContext, x: Tensor, slices: Slices, groups: Groups, place_bits: int, later_bits: int
) -> Tensor | None:
    """Keys that sort as the slices do and split their groups, or None if none would split."""
    box, length, bits = ctx.mailbox(ADVICE), slices.length, BITS[x.dtype.itemsize]
    drawn, keys = ctx.zeros(groups.size, WIDE), ctx.zeros(length, WIDE)
    source, inverse = packed(x, slices), indices(groups.inverse)
    pivots = inverse + DRAWN.pack(drawn.ptr, SHUFFLE, UNSHUFFLE)
    blocks = ctx.blocks(length, THREADS, DRAWING_BLOCKS_PER_SM)
    ctx.launch(DRAW_PIVOTS, blocks, THREADS, pivots, length)
    kernel = COMPARE_WITH_PIVOTS[bits, coordinates(x.size)]
    ctx.launch(kernel, ctx.blocks(x.size, THREADS), THREADS, source, pivots, keys)
    box.words[FLAG] = 0
    ctx.launch(
        WRITE_SPLITTING[bits], ctx.blocks(length, THREADS), THREADS, source, inverse, place_bits,
        later_bits, keys, box.ptr + 8 * FLAG,
    )  # fmt: skip
    ctx.synchronize()  # To learn whether to go on.
    return keys if box.words[FLAG] else None

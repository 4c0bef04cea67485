"""The CUDA kernels of masked_select and its gradient."""

import math
import struct

import opframe

from ..common.compact.cuda import (
    MOVED_AS,
    SELECT_AT_ONCE,
    TILE_THREADS,
    Marks,
    at_once,
    fits_at_once,
    mark_nonzero,
    write_selected,
)
from ..common.dtypes import FLOATS, INEXACT, MOVABLE, PARTS
from ..common.layout import (
    CONTIGUOUS,
    POSITION_BITS,
    Axes,
    contiguous_axes,
    layout_of,
    packed,
    position_bits,
)
from .meta import BAD_COUNT, whole_shape

PUT_BACK = opframe.CudaKernel("masked_select_grad.cu", "put_back", ("uint16", "complex128"))
SUM_COPIES = opframe.CudaKernel("masked_select_grad.cu", "sum_copies", FLOATS, POSITION_BITS)
SUM_PARTS = opframe.CudaKernel("masked_select_grad.cu", "sum_parts", FLOATS)
COPIES = struct.Struct("5q")  # struct Copies, in masked_select_grad.cu

# Threads that fill a large GPU. It is a constant, so that sums have one order on every GPU.
ENOUGH_THREADS = 1 << 18
# With fewer to add, a thread's work is not worth a second launch.
MIN_COPIES_PER_THREAD = 16


@opframe.register_kernel("masked_select", backend="cuda", dtypes=MOVABLE, strided=True)
def masked_select(
    ctx: opframe.CUDAContext, x: opframe.Tensor, mask: opframe.Tensor
) -> opframe.Tensor:
    box = ctx.mailbox("the shape of its output depends on mask")
    shape = whole_shape(x.shape, mask.shape)
    if 0 in shape:
        return ctx.output(0, (0,))
    plain = (
        x.shape == mask.shape and x.strides == mask.strides and layout_of(x, shape)[0] == CONTIGUOUS
    )
    if plain and fits_at_once(ctx, x.size, x.dtype.itemsize):
        return at_once(ctx, SELECT_AT_ONCE[MOVED_AS[x.dtype]], box, (x.size,), x.dtype, x, mask)
    marks = mark_nonzero(ctx, mask, box, shape)
    out = ctx.output(0, (ctx.receive(box),))  # A sync, for the size of the output.
    if out.size:
        write_selected(ctx, marks, x, shape, out)
    return out


@opframe.register_kernel("masked_select_grad", backend="cuda", dtypes=INEXACT, replay=True)
def masked_select_grad(
    ctx: opframe.CUDAContext, x: opframe.Tensor, mask: opframe.Tensor, out_grad: opframe.Tensor
) -> opframe.Tensor:
    shape = whole_shape(x.shape, mask.shape)
    if 0 in shape:
        if out_grad.size:
            ctx.report(BAD_COUNT, 0, out_grad.size)
        return ctx.output(zero=True)
    marks = mark_nonzero(ctx, mask, None, shape)
    x_grad, verdict = ctx.output(), ctx.verdict(BAD_COUNT, wait=False)
    if math.prod(shape) == x.size:
        arguments = marks.packed, out_grad, out_grad.size, x_grad, verdict
        ctx.launch(PUT_BACK[MOVED_AS[x.dtype]], marks.blocks, TILE_THREADS, *arguments)
    else:
        sum_copies(ctx, marks, shape, out_grad, x_grad, verdict)
    return x_grad


def sum_copies(
    ctx: opframe.CUDAContext,
    marks: Marks,
    shape: tuple[int, ...],
    out_grad: opframe.Tensor,
    x_grad: opframe.Tensor,
    verdict: int,
) -> None:
    kept, copied = split_axes(contiguous_axes(x_grad.shape, shape))
    dtype, width = PARTS.get(x_grad.dtype.name, x_grad.dtype), 1 + (x_grad.dtype.kind == "c")
    numbers, copies = x_grad.size * width, math.prod(shape) // x_grad.size
    # Adjacent threads read adjacent marks: along the copies, if the innermost axis is theirs.
    length, stride = copied[0]
    lanes = min(32, 1 << length.bit_length() - 1) if stride == 1 else 1
    parts = max(1, min(ENOUGH_THREADS // numbers, copies // MIN_COPIES_PER_THREAD) // lanes)
    work = COPIES.pack(numbers, width, copies, parts, lanes)
    partial = ctx.empty((numbers, parts), "float64") if parts > 1 else None
    bits = position_bits(math.prod(shape))
    ctx.launch(
        SUM_COPIES[dtype, bits], -(-numbers * parts * lanes // TILE_THREADS), TILE_THREADS,
        marks.packed, out_grad, out_grad.size, work, partial, x_grad, verdict,
        packed(kept, bits), packed(copied, bits),
    )  # fmt: skip
    if partial is not None:
        blocks = -(-32 * numbers // TILE_THREADS)
        ctx.launch(SUM_PARTS[dtype], blocks, TILE_THREADS, partial, work, x_grad)


def split_axes(axes: Axes) -> tuple[Axes, Axes]:
    """The axes that x has and those it was broadcast along, with the whole array's strides."""
    kept: list[tuple[int, int]] = []
    copied: list[tuple[int, int]] = []
    step = 1
    for length, stride in axes:
        (kept if stride else copied).append((length, step))
        step *= length
    return tuple(kept) or ((1, 0),), tuple(copied)

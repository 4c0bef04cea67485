"""The CUDA kernel of nonzero."""

import functools
import math

import opframe

from ..common.compact.cuda import (
    INT64,
    NONZERO_TESTS,
    TILE_THREADS,
    at_once,
    fits_at_once,
    mark_nonzero,
)
from ..common.dtypes import MOVABLE
from ..common.layout import POSITION_BITS, divisor, position_bits
from .meta import positions_shape

WRITE_POSITIONS = opframe.CudaKernel("nonzero.cu", "write_positions", POSITION_BITS)
POSITIONS_AT_ONCE = opframe.CudaKernel(
    "nonzero.cu", "positions_at_once", ("uint8", "uint32"), (False, True)
)


@opframe.register_kernel("nonzero", backend="cuda", dtypes=MOVABLE, replay=True)
def nonzero(
    ctx: opframe.CUDAContext, x: opframe.Tensor, as_tuple: bool, length: int | None
) -> opframe.Tensor:
    box = ctx.mailbox("give length= to fix the size of its output") if length is None else None
    if not x.size:
        if not length:
            return ctx.output(0, positions_shape(x.ndim, as_tuple, 0))
        x = ctx.zeros((1,) * x.ndim, "bool")  # All of the output is padding.
    (bits, shape), axes = packed_shape(x.shape), x.ndim
    if length is None and axes and not as_tuple and fits_at_once(ctx, x.size, 8 * axes):
        word, paired, nonzero = NONZERO_TESTS[x.dtype]
        kernel = POSITIONS_AT_ONCE[word, paired]
        return at_once(ctx, kernel, box, (x.size, axes), INT64, x, nonzero, axes, shape)
    marks = mark_nonzero(ctx, x, box)
    rows = ctx.receive(box) if box else length or 0  # A sync, for the size of the output.
    out = ctx.output(0, positions_shape(x.ndim, as_tuple, rows))
    if out.size:
        blocks = (
            max(marks.blocks, ctx.blocks(out.size, 8 * TILE_THREADS)) if length else marks.blocks
        )
        arguments = marks.packed, out, rows, axes or 1, as_tuple, box is None, shape
        ctx.launch(WRITE_POSITIONS[bits], blocks, TILE_THREADS, *arguments)
    return out


@functools.lru_cache(maxsize=256)
def packed_shape(shape: tuple[int, ...]) -> tuple[int, bytes]:
    """The BITS and the `Shape` of nonzero.cu."""
    bits = position_bits(math.prod(shape))
    return bits, b"".join(divisor(math.prod(shape[axis:]), bits) for axis in range(len(shape) + 1))

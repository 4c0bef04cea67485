"""The GPU's step of repeat_interleave_grad."""

import opframe

from ..common.cursor import COORDINATES, THREADS, blocks_for, coordinates
from ..common.dtypes import FLOATS
from ..common.segments.cuda import reduce_segments
from ..common.segments.pools import SUM

ADD_COPIES = opframe.CudaKernel("repeat_interleave_grad.cu", "add_copies", FLOATS, COORDINATES)
# Past this many, a thread's copies span too many cache lines, and threads share a sum instead.
MAX_SERIAL_REPEATS = 8


def add_copies(
    ctx: opframe.CUDAContext,
    out_grad: opframe.Tensor,
    x_grad: opframe.Tensor,
    shape: tuple[int, int, int],
) -> None:
    """Sum `out_grad`, which has this shape and is not empty, along its middle axis."""
    _, repeats, inner = shape
    if repeats <= MAX_SERIAL_REPEATS:
        kernel, blocks = (
            ADD_COPIES[x_grad.dtype, coordinates(out_grad.size)],
            blocks_for(ctx, x_grad),
        )
        ctx.launch(kernel, blocks, THREADS, out_grad, x_grad, x_grad.size, repeats, inner)
    else:
        reduce_segments(ctx, out_grad, None, x_grad, shape, 1, SUM)

"""The CUDA kernel of repeat_interleave_grad."""

import opframe

from ..common.axis import split
from ..common.cursor import COORDINATES, THREADS, blocks_for, coordinates
from ..common.dtypes import FLOATS
from ..common.segments.cuda import reduce_segments
from ..common.segments.pools import SUM

ADD_COPIES = opframe.CudaKernel("repeat_interleave_grad.cu", "add_copies", FLOATS, COORDINATES)
# Past this many, a thread's copies span too many cache lines, and threads share a sum instead.
MAX_SERIAL_REPEATS = 8


@opframe.register_kernel("repeat_interleave_grad", backend="cuda", dtypes=FLOATS, replay=True)
def repeat_interleave_grad(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    out_grad: opframe.Tensor,
    repeats: int,
    axis: int | None,
) -> opframe.Tensor:
    x_grad = ctx.output()
    outer, length, inner = split(x.shape, axis)
    if x.size and repeats <= MAX_SERIAL_REPEATS:
        kernel, blocks = ADD_COPIES[x.dtype, coordinates(out_grad.size)], blocks_for(ctx, x_grad)
        ctx.launch(kernel, blocks, THREADS, out_grad, x_grad, x.size, repeats, inner)
    elif x.size:
        reduce_segments(ctx, out_grad, None, x_grad, (outer * length, repeats, inner), 1, SUM)
    return x_grad

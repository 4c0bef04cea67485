"""The CUDA kernel of repeat_interleave_grad."""

import opframe

from ..common.axis import split
from ..common.segments.cuda import reduce_segments
from ..common.segments.pools import SUM

DTYPES = ["float16", "bfloat16", "float32", "float64"]


@opframe.register_kernel("repeat_interleave_grad", backend="cuda", dtypes=DTYPES)
def repeat_interleave_grad(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    out_grad: opframe.Tensor,
    repeats: int,
    axis: int | None,
) -> opframe.Tensor:
    x_grad = ctx.output()
    if x.size:
        outer, length, inner = split(x.shape, axis)
        reduce_segments(ctx, out_grad, None, x_grad, (outer * length, repeats, inner), 1, SUM)
    return x_grad

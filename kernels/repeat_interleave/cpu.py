"""The CPU kernel of repeat_interleave_grad."""

import opframe

from ..common.axis import split
from ..common.dtypes import FLOATS
from ..common.segments.cpu import reduce_segments
from ..common.segments.pools import SUM


@opframe.register_kernel("repeat_interleave_grad", backend="cpu", dtypes=FLOATS)
def repeat_interleave_grad(
    ctx: opframe.CPUContext,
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

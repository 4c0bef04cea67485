"""The CPU kernel of repeat_interleave_with_tensor_index_grad."""

import opframe

from ..common.axis import split
from ..common.segments.cpu import reduce_segments
from ..common.segments.pools import SUM
from ..repeat_interleave_with_tensor_index.cpu import add_up, expand

DTYPES = ["float16", "bfloat16", "float32", "float64"]


@opframe.register_kernel("repeat_interleave_with_tensor_index_grad", backend="cpu", dtypes=DTYPES)
def repeat_interleave_with_tensor_index_grad(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    repeats: opframe.Tensor,
    out_grad: opframe.Tensor,
    axis: int | None,
) -> opframe.Tensor:
    outer, rows, inner = split(out_grad.shape, axis)
    offsets, _ = add_up(ctx, repeats, rows)
    x_grad = ctx.output(zero=True)
    if x.size and rows:
        sources = ctx.empty(rows, "int64")
        expand(ctx, None, repeats, offsets, sources)
        reduce_segments(ctx, out_grad, sources, x_grad, (outer, rows, inner), repeats.size, SUM)
    return x_grad

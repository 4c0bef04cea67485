"""The op and its gradient, in steps that `cpu.py` and `cuda.py` provide."""

import opframe
from opframe import DeviceContext, Tensor

from ..common.axis import split, with_length
from ..common.dtypes import FLOATS
from ..common.segments import reduce_segments
from ..common.segments.pools import SUM
from ..repeat_interleave.meta import DTYPES

NAME, BACKENDS = "repeat_interleave_with_tensor_index", ("cpu", "cuda")
add_up = opframe.per_backend(__package__, "add_up")
expand = opframe.per_backend(__package__, "expand")
repeat_slices = opframe.per_backend(__package__, "repeat_slices")


@opframe.register_kernel(NAME, BACKENDS, DTYPES, replay=True)
def repeat(
    ctx: DeviceContext, x: Tensor, repeats: Tensor, axis: int | None, output_size: int | None
) -> Tensor:
    outer, _, inner = split(x.shape, axis)
    offsets, rows = add_up(ctx, repeats, output_size)
    out = ctx.output(shape=with_length(x.shape, axis, rows))
    if out.size and outer == inner == 1:
        expand(ctx, x, repeats, offsets, out)
    elif out.size:
        repeat_slices(ctx, x, repeats, offsets, out, rows, inner)
    return out


@opframe.register_kernel(f"{NAME}_grad", BACKENDS, FLOATS, replay=True)
def gradient(
    ctx: DeviceContext, x: Tensor, repeats: Tensor, out_grad: Tensor, axis: int | None
) -> Tensor:
    shape = _, rows, _ = split(out_grad.shape, axis)
    offsets, _ = add_up(ctx, repeats, rows)
    x_grad = ctx.output(zero=True)
    if x.size and rows:
        sources = ctx.empty(rows, "int64")
        expand(ctx, None, repeats, offsets, sources)
        reduce_segments(ctx, out_grad, sources, x_grad, shape, repeats.size, SUM)
    return x_grad

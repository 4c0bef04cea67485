"""The op and its gradient, in steps that `cpu.py` and `cuda.py` provide."""

import opframe
from opframe import DeviceContext, Tensor

from ..common.axis import split, with_length
from ..common.dtypes import INEXACT, MOVABLE
from ..common.segments import reduce_segments
from ..common.segments.pools import SUM
from ..common.take import take
from ..repeat_interleave.copies import as_real, gradient_of_copies
from .meta import WRONG_COUNT, WRONG_TOTAL, checked_total, is_shared

NAME, BACKENDS = "repeat_interleave_with_tensor_index", ("cpu", "cuda")
add_up = opframe.per_backend(__package__, "add_up")
expand = opframe.per_backend(__package__, "expand")
repeat_slices = opframe.per_backend(__package__, "repeat_slices")


@opframe.register_kernel(NAME, BACKENDS, MOVABLE, replay=True)
def repeat(
    ctx: DeviceContext, x: Tensor, repeats: Tensor, axis: int | None, output_size: int | None
) -> Tensor:
    outer, length, inner = split(x.shape, axis)
    if is_shared(repeats, length):
        count = shared_count(ctx, repeats, length, output_size)
        out = ctx.output(shape=with_length(x.shape, axis, checked_total(count * length)))
        take(ctx, x, None, out, length=1, rows=count, inner=inner)
        return out
    offsets, rows = add_up(ctx, repeats, output_size, WRONG_TOTAL)
    out = ctx.output(shape=with_length(x.shape, axis, rows))
    if out.size and outer == inner == 1 and x.dtype.itemsize <= 8:
        expand(ctx, x, repeats, offsets, out)
    elif out.size:
        repeat_slices(ctx, x, repeats, offsets, out, rows, inner)
    return out


@opframe.register_kernel(f"{NAME}_grad", BACKENDS, INEXACT, replay=True)
def gradient(
    ctx: DeviceContext, x: Tensor, repeats: Tensor, out_grad: Tensor, axis: int | None
) -> Tensor:
    (outer, rows, inner), length = split(out_grad.shape, axis), split(x.shape, axis)[1]
    if is_shared(repeats, length):
        return gradient_of_copies(ctx, x, out_grad, shared_count(ctx, repeats, length, rows), axis)
    offsets, _ = add_up(ctx, repeats, rows, WRONG_TOTAL)
    x_grad = ctx.output(zero=True)
    if x.size and rows:
        sources = ctx.empty(rows, "int64")
        expand(ctx, None, repeats, offsets, sources)
        source, target, width = as_real(out_grad, x_grad, inner)
        reduce_segments(ctx, source, sources, target, (outer, rows, width), length, SUM)
    return x_grad


def shared_count(ctx: DeviceContext, repeats: Tensor, length: int, rows: int | None) -> int:
    """The one count: read if the output's `rows` are not given, and else held to them."""
    if not length:
        return 0
    return add_up(ctx, repeats, None if rows is None else rows // length, WRONG_COUNT)[1]

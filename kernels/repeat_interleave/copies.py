"""The steps for one count, which an array of one count takes too."""

import opframe
from opframe import DeviceContext, Tensor

from ..common.axis import split

add_copies = opframe.per_backend(__package__, "add_copies")


def gradient_of_copies(
    ctx: DeviceContext, x: Tensor, out_grad: Tensor, repeats: int, axis: int | None
) -> Tensor:
    x_grad = ctx.output(zero=not out_grad.size)
    if out_grad.size:
        outer, length, inner = split(x.shape, axis)
        source, target, width = as_real(out_grad, x_grad, inner)
        add_copies(ctx, source, target, (outer * length, repeats, width))
    return x_grad


def as_real(out_grad: Tensor, x_grad: Tensor, inner: int) -> tuple[Tensor, Tensor, int]:
    """Complex numbers are summed part by part, as slices of twice the width."""
    if out_grad.dtype.kind != "c":
        return out_grad, x_grad, inner
    part = f"f{out_grad.dtype.itemsize // 2}"
    source, target = (opframe.to_tensor(t.data.reshape(-1).view(part)) for t in (out_grad, x_grad))
    return source, target, 2 * inner

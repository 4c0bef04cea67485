"""index_add is a sum by id on top of x, and its gradient reads out_grad at the same ids."""

import opframe
from opframe import DeviceContext, Tensor

from ..common.axis import split
from ..common.dtypes import INEXACT, SUMMABLE
from ..common.segments.pools import SUM
from ..common.segments.routes import Routes
from ..common.segments.scatter import reduce_by_id
from ..common.segments.spread import spread_gradient
from .meta import BAD_INDEX

BACKENDS = ("cpu", "cuda")


def routes_into(x: Tensor, index: Tensor, axis: int) -> Routes:
    outer, slots, inner = split(x.shape, axis)
    width = 2 * inner if x.dtype.kind == "c" else inner
    return Routes(index, outer, index.size, slots, width, BAD_INDEX, from_end=True)


@opframe.register_kernel("index_add", BACKENDS, SUMMABLE, replay=True)
def index_add(
    ctx: DeviceContext, x: Tensor, index: Tensor, value: Tensor, axis: int, alpha: int | float
) -> Tensor:
    out = ctx.output()
    address = out.ptr
    if address in (index.ptr, value.ptr):  # Only x may change while it is read.
        out = ctx.empty(x.shape, x.dtype)
    elif address == x.ptr:
        x = out
    reduce_by_id(ctx, routes_into(x, index, axis), value, out, SUM, x, alpha)
    return out


@opframe.register_kernel("index_add_grad", BACKENDS, INEXACT)
def index_add_grad(
    ctx: DeviceContext,
    index: Tensor,
    value: Tensor,
    out_grad: Tensor,
    axis: int,
    alpha: int | float,
) -> tuple[Tensor, Tensor]:
    value_grad = ctx.output(1)
    routes = routes_into(out_grad, index, axis)
    spread_gradient(ctx, routes, out_grad, value_grad, SUM, alpha=alpha)
    return out_grad, value_grad

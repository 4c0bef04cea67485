import opframe

from ..common.dtypes import FLOATS, ORDERED
from ..common.select import GREATEST, LOWER, Ranks, at_ranks
from ..common.select.axes import or_last, rows_of
from ..common.select.scatter import at_indices


@opframe.register_kernel("kthvalue", backend=("cpu", "cuda"), dtypes=ORDERED, replay=True)
def kthvalue(
    ctx: opframe.DeviceContext, x: opframe.Tensor, k: int, axis: int | None, keepdim: bool
) -> tuple[opframe.Tensor, opframe.Tensor]:
    out, indices = ctx.output(0), ctx.output(1)
    if out.size:
        rows = rows_of(x.shape, or_last(axis))[0]
        at_ranks(ctx, x, rows, Ranks((0.0,), LOWER, GREATEST, k - 1), out, indices)
    return out, indices


@opframe.register_kernel("kthvalue_grad", backend=("cpu", "cuda"), dtypes=FLOATS, replay=True)
def kthvalue_grad(
    ctx: opframe.DeviceContext,
    x: opframe.Tensor,
    indices: opframe.Tensor,
    out_grad: opframe.Tensor,
    k: int,
    axis: int | None,
    keepdim: bool,
) -> opframe.Tensor:
    return at_indices(ctx, out_grad, indices, or_last(axis))

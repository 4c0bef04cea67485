import opframe

from ..common.dtypes import FLOATS, ORDERED
from ..common.select import top_k
from ..common.select.axes import or_last, rows_of
from ..common.select.scatter import at_indices


@opframe.register_kernel("topk", backend=("cpu", "cuda"), dtypes=ORDERED, replay=True)
def topk(
    ctx: opframe.DeviceContext,
    x: opframe.Tensor,
    k: int,
    axis: int | None,
    largest: bool,
    sorted: bool,
) -> tuple[opframe.Tensor, opframe.Tensor]:
    out, indices = ctx.output(0), ctx.output(1)
    if out.size:
        top_k(ctx, x, rows_of(x.shape, or_last(axis))[0], k, largest, sorted, out, indices)
    return out, indices


@opframe.register_kernel("topk_grad", backend=("cpu", "cuda"), dtypes=FLOATS, replay=True)
def topk_grad(
    ctx: opframe.DeviceContext,
    x: opframe.Tensor,
    indices: opframe.Tensor,
    out_grad: opframe.Tensor,
    k: int,
    axis: int | None,
) -> opframe.Tensor:
    return at_indices(ctx, out_grad, indices, or_last(axis))

import opframe

from ..common.dtypes import INEXACT, MOVABLE
from ..common.moe.rows import gather, scatter


@opframe.register_kernel("moe_permute", backend=("cpu", "cuda"), dtypes=MOVABLE, replay=True)
def moe_permute(
    ctx: opframe.DeviceContext, x: opframe.Tensor, slots: opframe.Tensor, num_rows: int | None
) -> opframe.Tensor:
    y = ctx.output()
    scatter(ctx, x, slots, None, y)
    return y


@opframe.register_kernel("moe_permute_grad", backend=("cpu", "cuda"), dtypes=INEXACT, replay=True)
def moe_permute_grad(
    ctx: opframe.DeviceContext, y_grad: opframe.Tensor, slots: opframe.Tensor, num_rows: int | None
) -> opframe.Tensor:
    x_grad = ctx.output()
    gather(ctx, y_grad, slots, None, x_grad)
    return x_grad

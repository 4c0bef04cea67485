import opframe

from ..common.dtypes import FLOATS
from ..common.moe.rows_cuda import gather


@opframe.register_kernel("moe_permute_grad", backend="cuda", dtypes=FLOATS, replay=True)
def moe_permute_grad(
    ctx: opframe.CUDAContext, y_grad: opframe.Tensor, slots: opframe.Tensor
) -> opframe.Tensor:
    x_grad = ctx.output()
    gather(ctx, y_grad, slots, None, x_grad)
    return x_grad

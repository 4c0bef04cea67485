import opframe

from ..common.dtypes import FLOATS, IDS
from ..common.moe.rows_cuda import scatter


@opframe.register_kernel("moe_permute", backend="cuda", dtypes=FLOATS + IDS, replay=True)
def moe_permute(
    ctx: opframe.CUDAContext, x: opframe.Tensor, slots: opframe.Tensor
) -> opframe.Tensor:
    y = ctx.output()
    scatter(ctx, x, slots, None, y)
    return y

import opframe

from ..common.dtypes import FLOATS
from ..common.moe.rows_cuda import gather


@opframe.register_kernel("moe_unpermute", backend="cuda", dtypes=FLOATS, replay=True)
def moe_unpermute(
    ctx: opframe.CUDAContext,
    y: opframe.Tensor,
    slots: opframe.Tensor,
    weights: opframe.Tensor | None,
) -> opframe.Tensor:
    out = ctx.output()
    gather(ctx, y, slots, weights, out)
    return out

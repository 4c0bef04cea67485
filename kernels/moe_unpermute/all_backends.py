import opframe

from ..common.dtypes import FLOATS
from ..common.moe.rows import gather


@opframe.register_kernel("moe_unpermute", backend=("cpu", "cuda"), dtypes=FLOATS, replay=True)
def moe_unpermute(
    ctx: opframe.DeviceContext,
    y: opframe.Tensor,
    slots: opframe.Tensor,
    weights: opframe.Tensor | None,
) -> opframe.Tensor:
    out = ctx.output()
    gather(ctx, y, slots, weights, out)
    return out

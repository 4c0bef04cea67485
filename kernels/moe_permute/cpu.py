import opframe

from ..common.moe.rows_cpu import scatter
from ..common.moe.rules import FLOATS, IDS


@opframe.register_kernel("moe_permute", backend="cpu", dtypes=FLOATS + IDS)
def moe_permute(
    ctx: opframe.CPUContext, x: opframe.Tensor, slots: opframe.Tensor
) -> opframe.Tensor:
    y = ctx.output()
    scatter(ctx, x, slots, None, y)
    return y

import opframe

from ..common.dtypes import INTEGERS
from ..common.moe.sort import sort
from .meta import BAD_CUM_COUNT, BAD_ID


@opframe.register_kernel("assign_pos", backend=("cpu", "cuda"), dtypes=INTEGERS, replay=True)
def assign_pos(
    ctx: opframe.DeviceContext, x: opframe.Tensor, cum_count: opframe.Tensor, eff_num_len: int
) -> opframe.Tensor:
    out = ctx.output()
    sort(ctx, x, cum_count.size, BAD_ID, cum_count=cum_count, bad_size=BAD_CUM_COUNT, order=out)
    return out

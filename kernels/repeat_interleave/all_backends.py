import opframe

from ..common.axis import split
from ..common.take import take
from .meta import DTYPES


@opframe.register_kernel("repeat_interleave", backend=("cpu", "cuda"), dtypes=DTYPES, replay=True)
def repeat_interleave(
    ctx: opframe.DeviceContext,
    x: opframe.Tensor,
    repeats: int,
    axis: int | None,
    output_size: int | None,
) -> opframe.Tensor:
    out = ctx.output()
    take(ctx, x, None, out, length=1, rows=repeats, inner=split(x.shape, axis)[2])
    return out

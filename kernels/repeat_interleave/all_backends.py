import opframe
from opframe import DeviceContext, Tensor

from ..common.axis import split
from ..common.dtypes import INEXACT, MOVABLE
from ..common.take import take
from .copies import gradient_of_copies

BACKENDS = ("cpu", "cuda")


@opframe.register_kernel("repeat_interleave", BACKENDS, MOVABLE, replay=True)
def repeat_interleave(
    ctx: DeviceContext, x: Tensor, repeats: int, axis: int | None, output_size: int | None
) -> Tensor:
    out = ctx.output()
    take(ctx, x, None, out, length=1, rows=repeats, inner=split(x.shape, axis)[2])
    return out


opframe.register_kernel("repeat_interleave_grad", BACKENDS, INEXACT, replay=True)(
    gradient_of_copies
)

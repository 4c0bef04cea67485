import opframe

from ..common.dtypes import FLOATS, ORDERED
from ..common.select import SPREADS
from ..common.select.axes import Axis
from ..common.select.quantiles import gradient, median_ranks, medians


@opframe.register_kernel("median", backend=("cpu", "cuda"), dtypes=ORDERED, replay=True)
def median(
    ctx: opframe.DeviceContext, x: opframe.Tensor, axis: Axis, keepdim: bool, mode: str
) -> tuple[opframe.Tensor, opframe.Tensor | None]:
    return medians(ctx, x, axis, mode, SPREADS)


@opframe.register_kernel("median_grad", backend=("cpu", "cuda"), dtypes=FLOATS, replay=True)
def median_grad(
    ctx: opframe.DeviceContext,
    x: opframe.Tensor,
    out_grad: opframe.Tensor,
    indices: opframe.Tensor | None,
    axis: Axis,
    keepdim: bool,
    mode: str,
) -> opframe.Tensor:
    return gradient(ctx, x, axis, median_ranks(mode, SPREADS), out_grad, indices)

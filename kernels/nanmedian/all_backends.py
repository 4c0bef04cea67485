import opframe

from ..common.dtypes import FLOATS, ORDERED
from ..common.select import SKIPPED
from ..common.select.axes import Axis
from ..common.select.quantiles import gradient, median_ranks, medians


@opframe.register_kernel("nanmedian", backend=("cpu", "cuda"), dtypes=ORDERED, replay=True)
def nanmedian(
    ctx: opframe.DeviceContext, x: opframe.Tensor, axis: Axis, keepdim: bool, mode: str
) -> tuple[opframe.Tensor, opframe.Tensor | None]:
    return medians(ctx, x, axis, mode, SKIPPED)


@opframe.register_kernel("nanmedian_grad", backend=("cpu", "cuda"), dtypes=FLOATS, replay=True)
def nanmedian_grad(
    ctx: opframe.DeviceContext,
    x: opframe.Tensor,
    out_grad: opframe.Tensor,
    indices: opframe.Tensor | None,
    axis: Axis,
    keepdim: bool,
    mode: str,
) -> opframe.Tensor:
    return gradient(ctx, x, axis, median_ranks(mode, SKIPPED), out_grad, indices)

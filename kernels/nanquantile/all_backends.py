import opframe

from ..common.dtypes import FLOATS, ORDERED
from ..common.select import SKIPPED
from ..common.select.axes import Axis
from ..common.select.quantiles import Fractions, gradient, quantile_ranks, quantiles


@opframe.register_kernel("nanquantile", backend=("cpu", "cuda"), dtypes=ORDERED, replay=True)
def nanquantile(
    ctx: opframe.DeviceContext,
    x: opframe.Tensor,
    q: Fractions,
    axis: Axis,
    keepdim: bool,
    interpolation: str,
) -> opframe.Tensor:
    return quantiles(ctx, x, axis, quantile_ranks(q, interpolation, SKIPPED))


@opframe.register_kernel("nanquantile_grad", backend=("cpu", "cuda"), dtypes=FLOATS, replay=True)
def nanquantile_grad(
    ctx: opframe.DeviceContext,
    x: opframe.Tensor,
    out_grad: opframe.Tensor,
    q: Fractions,
    axis: Axis,
    keepdim: bool,
    interpolation: str,
) -> opframe.Tensor:
    return gradient(ctx, x, axis, quantile_ranks(q, interpolation, SKIPPED), out_grad)

import opframe

from ..common.dtypes import FLOATS, ORDERED
from ..common.select import SPREADS
from ..common.select.axes import Axis
from ..common.select.quantiles import Fractions, gradient, quantile_ranks, quantiles


@opframe.register_kernel("quantile", backend=("cpu", "cuda"), dtypes=ORDERED, replay=True)
def quantile(
    ctx: opframe.DeviceContext,
    x: opframe.Tensor,
    q: Fractions,
    axis: Axis,
    keepdim: bool,
    interpolation: str,
) -> opframe.Tensor:
    return quantiles(ctx, x, axis, quantile_ranks(q, interpolation, SPREADS))


@opframe.register_kernel("quantile_grad", backend=("cpu", "cuda"), dtypes=FLOATS, replay=True)
def quantile_grad(
    ctx: opframe.DeviceContext,
    x: opframe.Tensor,
    out_grad: opframe.Tensor,
    q: Fractions,
    axis: Axis,
    keepdim: bool,
    interpolation: str,
) -> opframe.Tensor:
    return gradient(ctx, x, axis, quantile_ranks(q, interpolation, SPREADS), out_grad)

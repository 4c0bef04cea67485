import opframe

from ..common.gradient import check_like
from ..common.select import INTERPOLATIONS
from ..common.select.axes import Axis, number_dtype, reduced_shape
from ..common.select.quantiles import Fractions


def quantile(
    x: opframe.TensorMeta, q: Fractions, axis: Axis, keepdim: bool, interpolation: str
) -> opframe.TensorMeta:
    if interpolation not in INTERPOLATIONS:
        allowed = ", ".join(INTERPOLATIONS)
        raise ValueError(f"interpolation must be one of {allowed}; got {interpolation!r}")
    leading = (len(q),) if isinstance(q, (tuple, list)) else ()
    shape = leading + reduced_shape(x.shape, axis, keepdim)
    return opframe.TensorMeta(shape, number_dtype(x.dtype))


def quantile_grad(
    x: opframe.TensorMeta,
    out_grad: opframe.TensorMeta,
    q: Fractions,
    axis: Axis,
    keepdim: bool,
    interpolation: str,
) -> opframe.TensorMeta:
    check_like("out_grad", out_grad, quantile(x, q, axis, keepdim, interpolation))
    return x

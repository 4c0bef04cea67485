import opframe

from ..common.gradient import check_like
from ..common.select.axes import INDEX, Axis, number_dtype, reduced_shape, row_length


def median(
    x: opframe.TensorMeta, axis: Axis, keepdim: bool, mode: str
) -> tuple[opframe.TensorMeta, opframe.TensorMeta | None]:
    if mode not in ("avg", "min"):
        raise ValueError(f"mode must be 'avg' or 'min', got {mode!r}")
    shape = reduced_shape(x.shape, axis, keepdim)
    if mode == "avg":
        return opframe.TensorMeta(shape, number_dtype(x.dtype)), None
    if row_length(x.shape, axis) == 0:
        raise ValueError(
            f"with mode='min', a row of x must have at least one element, got shape {x.shape} "
            f"and axis={axis}; mode='avg' gives NaN"
        )
    indices = opframe.TensorMeta(shape, INDEX) if isinstance(axis, int) else None
    return opframe.TensorMeta(shape, x.dtype), indices


def median_grad(
    x: opframe.TensorMeta,
    out_grad: opframe.TensorMeta,
    indices: opframe.TensorMeta | None,
    axis: Axis,
    keepdim: bool,
    mode: str,
) -> opframe.TensorMeta:
    out, positions = median(x, axis, keepdim, mode)
    check_like("out_grad", out_grad, out)
    if indices is not None:
        if positions is None:
            raise ValueError(
                f"indices must be None unless mode is 'min' and axis is an int, got mode={mode!r} "
                f"and axis={axis}"
            )
        check_like("indices", indices, positions)
    return x

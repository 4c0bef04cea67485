import opframe

from ..common.gradient import check_like
from ..common.select.axes import INDEX, or_last, reduced_shape, row_length


def kthvalue(
    x: opframe.TensorMeta, k: int, axis: int | None, keepdim: bool
) -> tuple[opframe.TensorMeta, opframe.TensorMeta]:
    axis = or_last(axis)
    length = row_length(x.shape, axis)
    if length == 0:
        raise ValueError(f"axis {axis} of x must not be empty, got shape {x.shape}")
    if k > length:
        raise ValueError(
            f"k must be in [1, {length}] for axis {axis} of x of shape {x.shape}, got {k}"
        )
    shape = reduced_shape(x.shape, axis, keepdim)
    return opframe.TensorMeta(shape, x.dtype), opframe.TensorMeta(shape, INDEX)


def kthvalue_grad(
    x: opframe.TensorMeta,
    indices: opframe.TensorMeta,
    out_grad: opframe.TensorMeta,
    k: int,
    axis: int | None,
    keepdim: bool,
) -> opframe.TensorMeta:
    out, positions = kthvalue(x, k, axis, keepdim)
    check_like("indices", indices, positions)
    check_like("out_grad", out_grad, out)
    return x

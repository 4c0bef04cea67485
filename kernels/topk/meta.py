import opframe

from ..common.gradient import check_like
from ..common.select.axes import INDEX, axes_of, or_last, row_length


def topk(
    x: opframe.TensorMeta, k: int, axis: int | None, largest: bool = True, sorted: bool = True
) -> tuple[opframe.TensorMeta, opframe.TensorMeta]:
    axis = or_last(axis)
    length = row_length(x.shape, axis)
    if k > length:
        raise ValueError(
            f"k must be in [0, {length}] for axis {axis} of x of shape {x.shape}, got {k}"
        )
    axes = axes_of(x.shape, axis)
    shape = [k if one in axes else size for one, size in enumerate(x.shape)]
    if not shape and k == 0:
        shape = [0]
    return opframe.TensorMeta(shape, x.dtype), opframe.TensorMeta(shape, INDEX)


def topk_grad(
    x: opframe.TensorMeta,
    indices: opframe.TensorMeta,
    out_grad: opframe.TensorMeta,
    k: int,
    axis: int | None,
) -> opframe.TensorMeta:
    out, positions = topk(x, k, axis)
    check_like("indices", indices, positions)
    check_like("out_grad", out_grad, out)
    return x

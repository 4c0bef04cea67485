import opframe

from ..common.axis import split, with_length
from ..common.gradient import check_like


def repeat_interleave(
    x: opframe.TensorMeta, repeats: int, axis: int | None, output_size: int | None
) -> opframe.TensorMeta:
    total = split(x.shape, axis)[1] * repeats
    if output_size is not None and output_size != total:
        raise ValueError(f"output_size must be None or {total}, got {output_size}")
    return opframe.TensorMeta(with_length(x.shape, axis, total), x.dtype)


def repeat_interleave_grad(
    x: opframe.TensorMeta, out_grad: opframe.TensorMeta, repeats: int, axis: int | None
) -> opframe.TensorMeta:
    check_like("out_grad", out_grad, repeat_interleave(x, repeats, axis, None))
    return x

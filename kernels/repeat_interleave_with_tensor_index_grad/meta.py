"""The shape and dtype of the output of repeat_interleave_with_tensor_index_grad."""

import opframe

from ..common.gradient import check_like
from ..repeat_interleave_with_tensor_index.meta import repeat_interleave_with_tensor_index


def repeat_interleave_with_tensor_index_grad(
    x: opframe.TensorMeta,
    repeats: opframe.TensorMeta,
    out_grad: opframe.TensorMeta,
    axis: int | None,
) -> opframe.TensorMeta:
    check_like("out_grad", out_grad, repeat_interleave_with_tensor_index(x, repeats, axis, None))
    return x

"""The shape and dtype of the output of repeat_interleave_grad."""

import opframe

from ..common.gradient import check_like
from ..repeat_interleave.meta import repeat_interleave


def repeat_interleave_grad(
    x: opframe.TensorMeta, out_grad: opframe.TensorMeta, repeats: int, axis: int | None
) -> opframe.TensorMeta:
    check_like("out_grad", out_grad, repeat_interleave(x, repeats, axis, None))
    return x

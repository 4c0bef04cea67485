import opframe

from ..common.axis import split, with_length
from ..common.gradient import check_like

NEGATIVE = "repeats must not be negative, but holds {0}"
WRONG_TOTAL = "repeats adds up to {0}, but the output has {1} along the axis"
# No memory holds this many. Counts and their sums stop growing here, so that none overflows.
TOO_MANY = 2**40


def repeat_interleave_with_tensor_index(
    x: opframe.TensorMeta, repeats: opframe.TensorMeta, axis: int | None, output_size: int | None
) -> opframe.TensorMeta:
    length = split(x.shape, axis)[1]
    if (repeats.shape or (1,)) != (length,):
        raise ValueError(
            f"repeats must have shape {(length,)} for x of shape {x.shape} and axis={axis}, "
            f"got {repeats.shape}"
        )
    if output_size is not None and length == 0 and output_size != 0:
        raise ValueError(WRONG_TOTAL.format(0, output_size))
    return opframe.TensorMeta(with_length(x.shape, axis, output_size), x.dtype)


def checked_total(total: int) -> int:
    if total >= TOO_MANY:
        raise MemoryError(f"repeats adds up to {TOO_MANY} or more, which fits in no memory")
    return total


def repeat_interleave_with_tensor_index_grad(
    x: opframe.TensorMeta,
    repeats: opframe.TensorMeta,
    out_grad: opframe.TensorMeta,
    axis: int | None,
) -> opframe.TensorMeta:
    check_like("out_grad", out_grad, repeat_interleave_with_tensor_index(x, repeats, axis, None))
    return x

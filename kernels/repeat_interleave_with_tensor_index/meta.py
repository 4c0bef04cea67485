import numpy as np

import opframe

from ..common.axis import split, with_length
from ..common.gradient import check_like

NEGATIVE = "repeats must not be negative, but holds {0}"
# A uint64 is read as an int64, so one of 2^63 or more shows as negative.
HUGE = "repeats holds {0:u}, which fits in no memory"
WRONG_COUNT = "repeats holds {0}, but the output has {1} for each slice"
WRONG_TOTAL = "repeats adds up to {0}, but the output has {1} along the axis"
# No memory holds this many. Counts and their sums stop growing here, so that none overflows.
TOO_MANY = 2**40


def repeat_interleave_with_tensor_index(
    x: opframe.TensorMeta, repeats: opframe.TensorMeta, axis: int | None, output_size: int | None
) -> opframe.TensorMeta:
    length = split(x.shape, axis)[1]
    shared = is_shared(repeats, length)
    if not shared and (repeats.shape or (1,)) != (length,):
        raise ValueError(
            f"repeats must have shape {(length,)} or (1,) for x of shape {x.shape} and "
            f"axis={axis}, got {repeats.shape}"
        )
    if output_size is not None and length == 0 and output_size != 0:
        raise ValueError(WRONG_TOTAL.format(0, output_size))
    if shared and length and output_size is not None and output_size % length:
        raise ValueError(
            f"with one count for all {length} slices, the output must have a multiple of that "
            f"along the axis, got {output_size}"
        )
    return opframe.TensorMeta(with_length(x.shape, axis, output_size), x.dtype)


def is_shared(repeats: opframe.TensorMeta | opframe.Tensor, length: int) -> bool:
    """Whether one count stands for each of `length` slices."""
    return repeats.shape in ((), (1,)) and length != 1


def signed(dtype: np.dtype) -> tuple[np.dtype, str]:
    """The type in which counts are read, and what to say of a negative one."""
    return (np.dtype("int64"), HUGE) if dtype == "uint64" else (dtype, NEGATIVE)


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
    if repeats.size == 1:
        repeat_interleave_with_tensor_index(x, repeats, axis, split(out_grad.shape, axis)[1])
    return x

import numpy as np

import opframe

from ..common.axis import split

INDEX = np.dtype(np.int64)
BAD_INDEX = "indices holds {0}, outside [0, {1})"


def mode(
    x: opframe.TensorMeta, axis: int, keepdim: bool
) -> tuple[opframe.TensorMeta, opframe.TensorMeta]:
    shape = reduced_shape(x.shape, axis, keepdim)
    return opframe.TensorMeta(shape, x.dtype), opframe.TensorMeta(shape, INDEX)


def reduced_shape(shape: tuple, axis: int, keepdim: bool) -> tuple:
    """The shape left by reducing `axis`. A 0-d array counts as one row of one value."""
    rank = len(shape) or 1
    if not -rank <= axis < rank:
        raise ValueError(f"axis must be in [{-rank}, {rank}) for x of shape {shape}, got {axis}")
    if not shape:
        return ()
    axis %= rank
    if shape[axis] == 0:
        raise ValueError(f"axis {axis} of x must have at least one element, got shape {shape}")
    return shape[:axis] + ((1,) if keepdim else ()) + shape[axis + 1 :]


def split_shape(shape: tuple[int, ...], axis: int) -> tuple[int, int, int]:
    """(outer, length, inner): the sizes before `axis`, along it and after it."""
    return split(shape or (1,), axis)


def mode_grad(
    x: opframe.TensorMeta,
    indices: opframe.TensorMeta,
    out_grad: opframe.TensorMeta,
    axis: int,
    keepdim: bool,
) -> opframe.TensorMeta:
    shape = reduced_shape(x.shape, axis, keepdim)
    for name, given in (("indices", indices), ("out_grad", out_grad)):
        if given.shape != shape:
            raise ValueError(
                f"{name} must have shape {shape} for x of shape {x.shape}, axis={axis} and "
                f"keepdim={keepdim}, got {given.shape}"
            )
    if out_grad.dtype != x.dtype:
        raise TypeError(f"out_grad must have the dtype of x, {x.dtype}, got {out_grad.dtype}")
    return x

import opframe

from ..mode.meta import reduced_shape

BAD_INDEX = "indices holds {0}, outside [0, {1})"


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

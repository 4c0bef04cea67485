import numpy as np

from ..common.select import reference
from ..common.select.axes import Axis


def median(
    x: np.ndarray, axis: Axis, keepdim: bool, mode: str
) -> tuple[np.ndarray, np.ndarray | None]:
    return reference.median(x, axis, keepdim, mode, skip_nan=False)


def median_grad(
    x: np.ndarray,
    out_grad: np.ndarray,
    indices: np.ndarray | None,
    axis: Axis,
    keepdim: bool,
    mode: str,
) -> np.ndarray:
    return reference.median_grad(x, out_grad, indices, axis, mode, skip_nan=False)

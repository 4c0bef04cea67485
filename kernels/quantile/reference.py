from typing import Any

import numpy as np

from ..common.select import reference
from ..common.select.axes import Axis


def quantile(x: np.ndarray, q: Any, axis: Axis, keepdim: bool, interpolation: str) -> np.ndarray:
    return reference.quantile(x, q, axis, keepdim, interpolation, skip_nan=False)


def quantile_grad(
    x: np.ndarray, out_grad: np.ndarray, q: Any, axis: Axis, keepdim: bool, interpolation: str
) -> np.ndarray:
    return reference.quantile_grad(x, out_grad, q, axis, interpolation, skip_nan=False)

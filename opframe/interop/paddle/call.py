"""Paddle's own ops on NumPy arrays, as the reference for a port."""

from typing import Any

import ml_dtypes
import numpy as np

from ...core.dtypes import as_dtype, bits_of
from ...core.errors import OpNotImplementedError
from ...core.first_use import imported


def call_paddle(name: str, *arguments: Any) -> Any:
    """Run the installed Paddle's op on the CPU, by the name and the arguments of its YAML.

    It takes and gives NumPy arrays. An optional output that the call lacks is None.
    """
    paddle = imported("paddle")
    if not hasattr(paddle._C_ops, name):
        raise OpNotImplementedError(f"Paddle {paddle.__version__} has no op {name!r} to call")

    def theirs(value: Any) -> Any:
        if isinstance(value, np.ndarray):  # Paddle takes bfloat16 as its bits.
            is_brain = value.dtype == ml_dtypes.bfloat16
            array = value.view(bits_of(value.dtype)) if is_brain else value
            return paddle.to_tensor(array.copy(), place=paddle.CPUPlace())
        if isinstance(value, (list, tuple)):
            return [theirs(item) for item in value]
        return getattr(paddle, value.name) if isinstance(value, np.dtype) else value

    def ours(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [ours(item) for item in value]
        if value is None or (value.size and not value._is_initialized()):
            return None
        return value.numpy().view(as_dtype(value.dtype))

    return ours(getattr(paddle._C_ops, name)(*theirs(arguments)))

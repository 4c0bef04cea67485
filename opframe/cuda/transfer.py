"""Copies between the host and a GPU. They happen only when the user asks for one."""

import numpy as np

from ..dtypes import bits_of
from ..place import Place
from ..tensor import Tensor
from .device import DEVICES


def upload(values: np.ndarray, place: Place) -> Tensor:
    device = DEVICES[place.index]  # It says what is missing, so it comes before CuPy's import.
    from ..libraries.cupy import LIBRARY

    with device._current():
        tensor = LIBRARY.empty(values.shape, values.dtype, values.size, place)
        bits = bits_of(values.dtype)
        tensor.data.view(bits).set(values.view(bits))
    return tensor


def download(tensor: Tensor) -> np.ndarray:
    from .context import CUDAContext

    ctx = CUDAContext("Tensor.numpy", tensor._library, tensor.place, ())
    try:
        dense = tensor if tensor._strides is None else ctx._contiguous(tensor)
        return dense.data.view(bits_of(tensor.dtype)).get().view(tensor.dtype)  # A sync.
    finally:
        ctx._close(False)

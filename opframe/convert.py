"""`to_tensor`: the one call that copies between dtypes and places."""

from typing import Any

import numpy as np

from .dtypes import DTYPES, as_dtype
from .errors import blame
from .libraries import LIBRARY_OF, holds_gradient, wrap
from .libraries.builtin import for_numpy
from .place import CPU, Place, as_place
from .tensor import Tensor


def to_tensor(data: Any, dtype: Any = None, place: Place | str | None = None) -> Tensor:
    """Make a `Tensor` from an array or a list of numbers.

    An array that already has the dtype and place asked for is shared, not copied.
    """
    dtype = None if dtype is None else as_dtype(dtype)
    place = None if place is None else as_place(place)
    try:
        tensor = source(data, dtype)
    except (ValueError, TypeError) as error:
        raise blame("to_tensor", type(error)(f"data {error}")) from None
    dtype = tensor.dtype if dtype is None else dtype
    place = place or tensor.place
    if tensor.dtype == dtype and tensor.place is place:
        return tensor
    try:
        values = tensor.numpy().astype(dtype, order="C", copy=False)
    except MemoryError as error:
        raise blame("to_tensor", error) from None
    if place is CPU:
        return wrap(values)
    from .cuda.transfer import upload

    return upload(values, place)


def source(data: Any, dtype: np.dtype | None) -> Tensor:
    """`data` as a tensor. Python's numbers go straight to `dtype`, so none is rounded twice."""
    if holds_gradient(data):
        raise ValueError("requires a gradient, which a Tensor cannot carry; pass its .detach()")
    if dtype is not None and isinstance(data, (list, tuple, range, int, float)):
        items = for_numpy(data)
        try:
            data = np.array(items, dtype)
        except (OverflowError, ValueError, TypeError) as error:
            raise ValueError(f"does not fit {dtype}: {error}") from None
    tensor = LIBRARY_OF[type(data)].share(data)
    if tensor.dtype.kind in "OUS" or tensor.dtype.names:
        raise TypeError(f"must hold numbers, got dtype {tensor.dtype}")
    if dtype is None and tensor.dtype not in DTYPES.values():
        raise TypeError(f"has dtype {tensor.dtype}; give one of {', '.join(DTYPES)} as dtype")
    return tensor

"""`to_tensor`: the one call that copies between dtypes and places."""

import copyreg
from typing import Any

import numpy as np

from .backend import BACKENDS
from .dtypes import DTYPES, as_dtype
from .errors import as_op_error
from .library import NUMBERS, held, holds_gradient, wrap
from .place import Place, as_place
from .tensor import Tensor

# What NumPy can be trusted to read inside a list.
PLAIN = (int, float, complex, range, np.number, np.bool_)


def to_tensor(data: Any, dtype: Any = None, place: Place | str | None = None) -> Tensor:
    """Make a `Tensor` from an array or a list of numbers.

    An array that already has the dtype and place asked for is shared, not copied.
    """
    dtype = None if dtype is None else as_dtype(dtype)
    place = None if place is None else as_place(place)
    try:
        tensor = source(data, dtype)
    except (ValueError, TypeError) as error:
        raise as_op_error("to_tensor", type(error)(f"data {error}")) from None
    dtype = tensor.dtype if dtype is None else dtype
    place = place or tensor.place
    if tensor.dtype == dtype and tensor.place is place:
        return data if isinstance(data, Tensor) else held(tensor)
    try:
        values = tensor.numpy().astype(dtype, order="C", copy=False)
    except MemoryError as error:
        raise as_op_error("to_tensor", error) from None
    return held(BACKENDS[place.backend].upload(values, place))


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
    tensor = readable(data)
    if tensor.dtype.kind in "OUS" or tensor.dtype.names:
        raise TypeError(f"must hold numbers, got dtype {tensor.dtype}")
    if dtype is None and tensor.dtype not in DTYPES.values():
        raise TypeError(f"has dtype {tensor.dtype}; give one of {', '.join(DTYPES)} as dtype")
    return tensor


def readable(array: Any) -> Tensor:
    tensor = wrap(array)
    if tensor.address is None and tensor.view is None:  # Such as a tracer's.
        raise TypeError(f"is a {type(array).__name__} with no plain memory behind it")
    return tensor


def for_numpy(data: Any) -> Any:
    """Numbers in nested lists, with each array among them read as an input is.

    Left to itself, NumPy drops masks, copies from GPUs and takes Paddle's bfloat16 for uint16.
    """
    if isinstance(data, (list, tuple)):
        return data if NUMBERS.issuperset(map(type, data)) else list(map(for_numpy, data))
    if isinstance(data, PLAIN):
        return data
    try:
        tensor = readable(data)
    except TypeError as error:
        raise TypeError(f"has an item that {error}") from None
    if tensor.tracked:
        raise ValueError("is a list of tensors that require a gradient; stack them first")
    if not BACKENDS[tensor.place.backend].on_host:
        raise ValueError(f"is a list of arrays on {tensor.place}; stack them first")
    return tensor.data


# Pickling and copying take the values: an address means nothing without its owner.
copyreg.pickle(Tensor, lambda tensor: (to_tensor, (tensor.numpy(), None, tensor.place)))

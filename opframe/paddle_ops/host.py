"""What Python does for a running op: it allocates, fills and computes."""

import weakref
from typing import Any

import numpy as np

from ..core.dtypes import as_dtype, bits_of
from ..core.first_use import imported
from ..core.library import wrap
from ..core.place import CPU
from ..core.tensor import Tensor
from ..dispatch.context import DeviceContext
from ..dispatch.namespace import each, leaves
from . import functions


class Host:
    def __init__(self, ctx: DeviceContext) -> None:
        self.ctx = ctx
        # The new tensors on the call's place that no output has become yet, by id. They leave when
        # C++ lets go of them.
        self.fresh: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()

    def serve(self, function: str, arguments: list[Any]) -> Any:
        if function in ("empty", "full"):
            return getattr(self, function)(*arguments)
        return self.compute(function, arguments)

    def empty(self, shape: Any, dtype: Any, on_gpu: bool) -> Tensor:
        if self.ctx.place is CPU and on_gpu:
            raise ValueError("the op makes a tensor on a GPU, so its inputs must be there too")
        if self.ctx.place is not CPU and not on_gpu:
            return wrap(np.empty(shape, as_dtype(dtype)))
        return self.adopt(self.ctx.empty(shape, dtype))

    def adopt(self, tensor: Tensor) -> Tensor:
        self.fresh[id(tensor)] = tensor
        return tensor

    def full(self, shape: Any, dtype: Any, on_gpu: bool, value: float) -> Tensor:
        tensor = self.empty(shape, dtype, on_gpu)
        with np.errstate(all="ignore"):
            element = np.array(value).astype(tensor.dtype).view(bits_of(tensor.dtype))
        if on_gpu and not any(element.tobytes()):
            self.ctx.zero(tensor)
        else:
            tensor.data.view(element.dtype).fill(element[()])
        return tensor

    def compute(self, function: str, arguments: list[Any]) -> Any:
        places = {value.place for value in leaves(arguments) if isinstance(value, Tensor)}
        if len(places) != 1:
            raise ValueError(f"paddle::{function} needs tensors on one place, got {len(places)}")
        on_gpu = CPU not in places
        arrays = each(lambda value: value.data if isinstance(value, Tensor) else value, arguments)
        try:
            with np.errstate(all="ignore"):
                result = functions.apply(imported("cupy") if on_gpu else np, function, arrays)
        except (IndexError, TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"paddle::{function}: {error}") from None
        return each(lambda array: self.kept(array, on_gpu), result)

    def kept(self, array: Any, on_gpu: bool) -> Tensor:
        """A result, in contiguous memory of the caller's."""
        tensor = self.empty(array.shape, array.dtype, on_gpu)
        tensor.data[...] = array
        return tensor

    def as_output(self, tensor: Tensor, dtype: np.dtype) -> Tensor:
        """The tensor itself if the call made it and it can be handed over, or else a copy."""
        if tensor.dtype == dtype and id(tensor) in self.fresh:
            return self.fresh.pop(id(tensor))
        output = self.ctx.empty(tensor.shape, dtype)
        if tensor.place is not output.place:
            bits = bits_of(dtype)
            output.data.view(bits).set(tensor.data.astype(dtype, copy=False).view(bits))
        elif tensor.dtype == dtype:
            self.ctx.copy(output, tensor)
        else:
            output.data[...] = tensor.data
        return output

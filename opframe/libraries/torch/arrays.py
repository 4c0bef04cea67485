"""torch tensors, read by address: DLPack would cost more than a small kernel does."""

import functools
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from ...dtypes import DTYPES
from ...place import CPU, CUDAPlace, Place
from ...tensor import Tensor, TensorList, contiguous_strides
from ..base import Library

TO_TORCH = {dtype: getattr(torch, name) for name, dtype in DTYPES.items()}
FROM_TORCH = {theirs: ours for ours, theirs in TO_TORCH.items()}
place_of = functools.cache(CUDAPlace)

# The entry points that torch.compile's generated code uses; the public ones cost 1 to 5 µs more.
GUARDS = torch._C._dynamo.guards
ALLOCATE = {"cpu": GUARDS._empty_strided_cpu, "cuda": GUARDS._empty_strided_cuda}


class Torch(Library):
    def wrap(self, array: Any) -> Tensor:
        dtype = FROM_TORCH.get(array.dtype)
        place = place_of(array.get_device()) if array.is_cuda else CPU if array.is_cpu else None
        if dtype is None or place is None or array.is_neg() or array.is_conj():
            raise refusal(array)
        try:
            ptr, shape = array.data_ptr(), tuple(array.shape)
            strides = None
            if not array.is_contiguous() or ptr % dtype.alignment:
                strides = tuple(stride * dtype.itemsize for stride in array.stride())
        except RuntimeError:
            raise refusal(array) from None
        size = array.numel()
        if size and not ptr:
            raise refusal(array)
        tracked = array.requires_grad and torch.is_grad_enabled()
        if forward_ad._current_level >= 0:
            tracked = tracked or forward_ad.unpack_dual(array).tangent is not None
        return Tensor(array, self, place, shape, dtype, size, ptr, None, strides, tracked)

    def wrap_alike(self, arrays: Sequence[Any]) -> TensorList | None:
        first = self.wrap(arrays[0])
        if first._tracked or first._strides is not None or forward_ad._current_level >= 0:
            return None
        kinds = list(map(attrgetter("shape", "dtype", "device", "requires_grad"), arrays))
        kind = torch.Tensor
        if (
            kinds.count(kinds[0]) < len(kinds)
            or not all(map(kind.is_contiguous, arrays))
            or any(map(kind.is_neg, arrays))
            or (first.dtype.kind == "c" and any(map(kind.is_conj, arrays)))
        ):
            return None
        pointers = list(map(kind.data_ptr, arrays))
        return TensorList._like(first, arrays, pointers)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype, size: int, place: Place) -> Tensor:
        try:
            array = ALLOCATE[place.backend](shape, contiguous_strides(shape), TO_TORCH[dtype])
        except RuntimeError as error:
            if "out of memory" in str(error) or "allocate memory" in str(error):
                raise MemoryError from None
            raise
        return Tensor(array, self, place, shape, dtype, size, array.data_ptr())

    def stream(self, place: Place) -> int:
        return torch._C._cuda_getCurrentRawStream(place.index)

    def mark_written(self, tensor: Tensor) -> None:
        torch.autograd.graph.increment_version(tensor._owner)

    def differentiate(self, op: Any, arrays: list[Any], attrs: dict[str, Any]) -> Any:
        from .autograd import Opframe, TorchTape

        return TorchTape(op, attrs).record(Opframe.apply, arrays)


def refusal(array: Any) -> TypeError:
    """Why a tensor's memory cannot be read as it lies."""
    if array.dtype not in FROM_TORCH:
        return TypeError(f"has dtype {array.dtype}; opframe knows {', '.join(DTYPES)}")
    if array.layout != torch.strided:
        return TypeError(f"has layout {array.layout}; pass its .to_dense()")
    if not (array.is_cuda or array.is_cpu):
        return TypeError(f"is on {array.device}; opframe runs on cpu and cuda")
    if array.is_neg() or array.is_conj():
        return TypeError("is a lazy view; pass its .resolve_conj().resolve_neg()")
    return TypeError(f"is a {type(array).__name__} with no plain memory behind it")


LIBRARY = Torch()

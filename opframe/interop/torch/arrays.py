"""torch tensors, read by address: DLPack would cost more than a small kernel does."""

import functools
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
import torch

from ...core.dtypes import DTYPES
from ...core.errors import OpValueError
from ...core.first_use import imported
from ...core.library import ArrayLibrary, RawArrays, if_aligned
from ...core.memory import contiguous_strides
from ...core.place import CPU, CUDAPlace, Place
from ...core.tensor import Tensor, UniformList
from .internals import TORCH, has_storage, in_any_autocast, is_dual, may_be_watched

TO_TORCH = {dtype: getattr(torch, name) for name, dtype in DTYPES.items()}
FROM_TORCH = {theirs: ours for ours, theirs in TO_TORCH.items()}
FREED = "has had its storage freed or shrunk"
# A tensor whose storage has been freed has its offset for an address, so one below this is suspect.
LOW_ADDRESSES = 1 << 32
IS_NESTED = attrgetter("is_nested")
may_be_dual, hidden_from_guards = TORCH.may_be_dual, TORCH.hidden_from_guards
stream_getter = functools.cache(TORCH.stream_getter)


class Torch(ArrayLibrary):
    wants_determinism = staticmethod(torch.are_deterministic_algorithms_enabled)

    def for_type(self, kind: Any) -> ArrayLibrary:
        if not issubclass(kind, torch.Tensor):
            raise TypeError(f"must be an array or a list of numbers, got {kind.__name__}")
        return self if kind.__torch_dispatch__ is torch.Tensor.__torch_dispatch__ else DISPATCHED

    def wrap(self, array: Any) -> Tensor:
        try:
            shape, dtype, ptr = tuple(array.shape), FROM_TORCH[array.dtype], array.data_ptr()
            place, strides = place_of(array.device), None
            if not array.is_contiguous() or ptr % dtype.alignment:
                strides = tuple(stride * dtype.itemsize for stride in array.stride())
        except (KeyError, RuntimeError):
            if has_storage(array) or array.is_meta:
                raise refusal(array) from None
            return DISPATCHED.wrap(array)
        traced = shape and type(shape[0]) is not int
        if traced or array.is_neg() or (dtype.kind == "c" and array.is_conj()):
            raise refusal(array)
        if ptr < LOW_ADDRESSES and not has_memory(array):
            if torch.func.debug_unwrap(array, recurse=False) is not array:
                return DISPATCHED.wrap(array)
            raise refusal(array)
        tracked = (array.requires_grad or may_be_dual()) and self.needs_gradient(array)
        return Tensor(self, place, shape, dtype, array, ptr, None, strides, tracked)

    def wrap_uniform(self, arrays: Sequence[Any]) -> UniformList | None:
        first = self.wrap(arrays[0])
        if first.tracked or first.byte_strides is not None or may_be_dual():
            return None
        try:
            pointers = list(map(torch.Tensor.data_ptr, arrays))
        except (TypeError, RuntimeError):  # One is no tensor, or has no memory.
            return None
        if any(map(IS_NESTED, arrays)):
            return None
        cell = guard_cell(len(arrays), first.place, first.shape, first.dtype)
        if not (cell[0] and cell[0](*arrays)):  # It also fails if a tensor is there twice.
            like_first = TORCH.guard(arrays[:1])
            if not (like_first and all(map(like_first, arrays))):
                return None
            cell[0] = cell[0] or TORCH.guard([arrays[0]] * len(arrays))
        if min(pointers) < LOW_ADDRESSES and not all(map(has_memory, arrays)):
            return None
        return if_aligned(first, arrays, pointers)

    def alias(self, owner: Any) -> Any:
        return owner.detach()  # It keeps its memory if `owner.data` is replaced.

    def address(self, owner: Any) -> int:
        if not has_memory(owner):
            raise OpValueError(f"the torch tensor that this Tensor views {FREED}")
        return owner.data_ptr()

    def empty(self, place: Place, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
        try:
            array = allocator(place)(shape, contiguous_strides(shape), TO_TORCH[dtype])
        except RuntimeError as error:
            if "out of memory" in str(error) or "allocate memory" in str(error):
                raise MemoryError from None
            raise
        return Tensor(self, place, shape, dtype, array, array.data_ptr())

    def shorten(self, tensor: Tensor, length: int) -> Tensor:
        shape = (length, *tensor.shape[1:])
        array = TORCH.start_of(tensor.owner, shape, contiguous_strides(tensor.shape))
        return Tensor(self, tensor.place, shape, tensor.dtype, array, tensor.address)

    def stream(self, place: Place) -> int:
        return stream_getter()(place.index)

    def mark_written(self, tensor: Tensor) -> None:
        torch.autograd.graph.increment_version(tensor.owner)

    def watcher(self, op: Any, arrays: Sequence[Any]) -> Callable[..., Any] | None:
        # A shortcut's guard compares dispatch keys, and so fails under autocast and `torch.func`.
        if may_be_watched() or (op.autocast and in_any_autocast()):
            return imported("opframe.interop.torch.watchers").find(op, arrays)
        return None

    def needs_gradient(self, array: Any) -> bool:
        if array.requires_grad and torch.is_grad_enabled():
            return True
        return may_be_dual() and is_dual(array)

    def differentiate(self, op: Any, arrays: Sequence[Any], attrs: Any, replay: Any = None) -> Any:
        autograd = imported("opframe.interop.torch.autograd")
        return autograd.TorchCall(op, attrs, replay).record(autograd.apply, arrays)

    def raw_arrays(self, place: Place) -> RawArrays:
        return RawTorch(place)


class RawTorch(RawArrays):
    out_of_memory = torch.OutOfMemoryError
    lowest_address = LOW_ADDRESSES

    def __init__(self, place: Place) -> None:
        self.place = place
        self.address = torch.Tensor.data_ptr
        if place is not CPU:
            self.stream = functools.partial(stream_getter(), place.index)

    def allocator(self, shape: tuple[int, ...], dtype: np.dtype) -> Callable[[], Any]:
        strides = contiguous_strides(shape)
        return functools.partial(allocator(self.place), shape, strides, TO_TORCH[dtype])

    def matcher(self, arrays: Sequence[Any], any_shape: bool) -> Callable[..., bool] | None:
        plain = all(isinstance(array, torch.Tensor) and array.is_contiguous() for array in arrays)
        check = TORCH.guard(arrays, any_shape) if plain else None
        if check is None:
            return None

        def matches(*others: Any) -> bool:
            try:
                for other in others:
                    if other.is_nested:  # A guard would end the process if it met one.
                        return False
            except AttributeError:
                return False
            if not check(*others) or hidden_from_guards():
                return False
            if any_shape:
                for other in others:
                    if not other.is_contiguous():
                        return False
            return True

        return matches

    def gradient_test(self, arrays: Sequence[Any]) -> Callable[[], bool] | None:
        return torch.is_grad_enabled if any(array.requires_grad for array in arrays) else None


class Dispatched(Torch):
    """Tensors whose values only torch's dispatcher can reach: fake ones, those of `torch.func`.

    They count as tracked, and so their calls go to `torch.ops.opframe`. Their sizes may be
    symbols, so they are not looked at.
    """

    instead_of_out = "be given with a tensor that is transformed, traced or distributed"

    def wrap(self, array: Any) -> Tensor:
        if array.dtype not in FROM_TORCH or array.layout != torch.strided or array.is_nested:
            raise refusal(array)
        place = place_of(array.device) if array.is_cuda else CPU
        return Tensor(self, place, (), FROM_TORCH[array.dtype], array, tracked=True)

    def wrap_uniform(self, arrays: Sequence[Any]) -> None:
        return None

    def address(self, owner: Any) -> int:
        raise TypeError(f"a {type(owner).__name__} has no plain memory behind it")

    def watcher(self, op: Any, arrays: Sequence[Any]) -> None:
        return None

    def differentiate(self, op: Any, arrays: Sequence[Any], attrs: Any, replay: Any = None) -> Any:
        return imported("opframe.interop.torch.operators").call(op, arrays, attrs)


@functools.cache
def place_of(device: Any) -> Place:
    """Raises `KeyError` for a device that opframe does not run on."""
    return {"cpu": CPU, "cuda": CUDAPlace(device.index or 0)}[device.type]


@functools.cache
def allocator(place: Place) -> Callable[[Any, Any, Any], Any]:
    return TORCH.allocator(torch.device(str(place)))


@functools.lru_cache(maxsize=64)
def guard_cell(count: int, place: Place, shape: tuple[int, ...], dtype: np.dtype) -> list[Any]:
    """Holds the guard made for such a list. It refers to no tensor."""
    return [None]


def has_memory(array: Any) -> bool:
    """Whether a tensor's storage holds it. That can be resized under it, as FSDP does."""
    if not array.numel():
        return True
    last = sum((size - 1) * step for size, step in zip(array.shape, array.stride(), strict=True))
    needed = (array.storage_offset() + last + 1) * array.element_size()
    return array.data_ptr() != 0 and needed <= array.untyped_storage().nbytes()


def refusal(array: Any) -> TypeError:
    """Why a tensor's memory cannot be read as it lies."""
    if array.dtype not in FROM_TORCH:
        return TypeError(f"has dtype {array.dtype}; opframe knows {', '.join(DTYPES)}")
    if array.is_nested:
        return TypeError("is a nested tensor; pass the parts from its .unbind()")
    if array.layout != torch.strided:
        return TypeError(f"has layout {array.layout}; pass its .to_dense()")
    if not (array.is_cuda or array.is_cpu):
        return TypeError(f"is on {array.device}; opframe runs on cpu and cuda")
    if array.is_neg() or array.is_conj():
        return TypeError("is a lazy view; pass its .resolve_conj().resolve_neg()")
    if torch.jit.is_tracing():
        return TypeError("is being traced by torch.jit; call the op as torch.ops.opframe.<op>")
    return TypeError(f"is a {type(array).__name__} with no plain memory behind it, or {FREED}")


LIBRARY, DISPATCHED = Torch(), Dispatched()

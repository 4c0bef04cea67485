"""Paddle tensors, read by address."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import paddle

from ...core.dtypes import DTYPES
from ...core.first_use import imported
from ...core.library import ArrayLibrary
from ...core.memory import strides_or_none
from ...core.place import CPU, CUDAPlace, Place
from ...core.tensor import Tensor

TO_PADDLE = {dtype: getattr(paddle, name) for name, dtype in DTYPES.items()}
FROM_PADDLE = {theirs: ours for ours, theirs in TO_PADDLE.items()}
# Paddle can hold these dtypes, but can allocate them only as a view of the signed ones.
SIGNED = {DTYPES[f"uint{bits}"]: DTYPES[f"int{bits}"] for bits in (16, 32, 64)}
STRIDES_FLAG, FLAG_LOCK = "FLAGS_use_stride_kernel", threading.Lock()


class Paddle(ArrayLibrary):
    def for_type(self, kind: type) -> ArrayLibrary:
        if not issubclass(kind, paddle.Tensor):
            raise TypeError(
                f"must be a tensor of Paddle's dynamic mode, got {kind.__name__}; ops cannot be in "
                "a static graph, so give paddle.jit.to_static full_graph=False"
            )
        return self

    def wrap(self, array: Any) -> Tensor:
        dtype = FROM_PADDLE.get(array.dtype)
        if dtype is None:
            raise TypeError(f"has dtype {array.dtype}; opframe knows {', '.join(DTYPES)}")
        if not array.is_dense():
            raise TypeError("is a sparse or distributed tensor; pass a dense, local one")
        tracked = self.needs_gradient(array)
        if array.place.is_cuda_pinned_place():  # Paddle's own ops copy such a batch to the GPU too.
            array = array.detach().cuda()
            array.opframe_copy = True
        shape, ptr = tuple(array.shape), array.data_ptr()
        if not ptr and 0 not in shape:
            raise TypeError("has no memory behind it")
        steps = None if array.is_contiguous() else [step * dtype.itemsize for step in array.strides]
        strides = strides_or_none(shape, dtype, ptr, steps)
        return Tensor(self, place_of(array), shape, dtype, array, ptr, None, strides, tracked)

    def alias(self, owner: Any) -> Any:
        return alias(owner)

    def address(self, owner: Any) -> int:
        return owner.data_ptr()

    def empty(self, place: Place, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
        array = paddle._C_ops.empty(shape, TO_PADDLE[SIGNED.get(dtype, dtype)], their_place(place))
        if dtype in SIGNED:
            with views():
                array = array.view(TO_PADDLE[dtype])
        return Tensor(self, place, shape, dtype, array, array.data_ptr())

    def writable(self, tensor: Tensor) -> bool:
        return not hasattr(tensor.owner, "opframe_copy")

    def stream(self, place: Place) -> int:
        return paddle.device.current_stream(their_place(place)).stream_base.cuda_stream

    def mark_written(self, tensor: Tensor) -> None:
        tensor.owner._bump_inplace_version()

    def needs_gradient(self, array: Any) -> bool:
        return not array.stop_gradient and paddle.is_grad_enabled() and is_inexact(array)

    def differentiate(self, op: Any, arrays: Any, attrs: Any, replay: Any = None) -> Any:
        autograd = imported("opframe.interop.paddle.autograd")
        return autograd.PaddleCall(op, attrs, replay).record(autograd.apply, arrays)


def alias(array: Any) -> Any:
    """A tensor over the same memory that, unlike `detach()`, Paddle takes for another tensor."""
    if 0 in array.shape:
        return array.detach().clone()
    with views():
        return array.detach().as_strided(array.shape, array.strides, array.offset)


@contextlib.contextmanager
def views() -> Iterator[None]:
    """Paddle makes views only while its flag for them is on."""
    with FLAG_LOCK:
        if paddle.get_flags(STRIDES_FLAG)[STRIDES_FLAG]:
            yield
            return
        paddle.set_flags({STRIDES_FLAG: True})
        try:
            yield
        finally:
            paddle.set_flags({STRIDES_FLAG: False})


def is_inexact(array: Any) -> bool:
    return array.is_floating_point() or array.is_complex()


def place_of(array: Any) -> Place:
    place = array.place
    if place.is_cpu_place():
        return CPU
    if place.is_gpu_place():
        return CUDAPlace(place.gpu_device_id())
    raise TypeError(f"is on {place}; opframe runs on cpu and cuda")


@functools.cache
def their_place(place: Place) -> Any:
    return paddle.CPUPlace() if place is CPU else paddle.CUDAPlace(place.index)


LIBRARY = Paddle()

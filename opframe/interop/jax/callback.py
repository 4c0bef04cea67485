"""An op inside a compiled program: XLA calls back, and the kernel runs on its buffers and stream.

XLA's pool is closed to us there, so scratch is NumPy's or CuPy's.
"""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core import dlpack
from ...core.errors import as_op_error
from ...core.library import ArrayLibrary, default_library
from ...core.place import Place
from ...core.tensor import ShapeOnlyTensor, Tensor
from ...dispatch.executor import execute_into, replayed_into
from ...dispatch.namespace import leaves, with_leaves
from ...registry.op import Op


class XlaBuffers(ArrayLibrary, threading.local):
    """The buffers of the callback that this thread is running. An output's `owner` is True."""

    gives_outputs = True
    current_stream = 0

    def empty(self, place: Place, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
        return default_library(place).empty(place, shape, dtype)

    def stream(self, place: Place) -> int:
        return self.current_stream

    def writable(self, tensor: Tensor) -> bool:
        return tensor.owner


BUFFERS = XlaBuffers()


class Callback:
    """One call in a program. `inputs` and `outputs` are outlines. Unread inputs have no buffer."""

    def __init__(self, op: Op, inputs: Sequence[Any], attrs: Any, outputs: Sequence[Any]) -> None:
        self.op, self.inputs, self.attrs, self.outputs = op, inputs, attrs, outputs
        specs = zip(op.entry.inputs.values(), inputs, strict=True)
        self.is_read = [not spec.no_need_buffer for spec, value in specs for _ in leaves(value)]
        self.arrays = [*leaves(inputs), *leaves(outputs)]
        self.has_buffer = self.is_read + [True] * len(leaves(outputs))
        self.keys: dict[Place, Any] = {}

    def __call__(self, context: Any, results: list[Any], *buffers: Any) -> None:
        place = dlpack.place_of(*results[0].__dlpack_device__())
        if place.backend != "cpu":
            BUFFERS.current_stream = context.stream
        unused = iter((*buffers, *results))
        addresses = [
            address_of(next(unused), x) if has_buffer else 0
            for x, has_buffer in zip(self.arrays, self.has_buffer, strict=True)
        ]
        try:
            if not replayed_into(self.op, self.keys.get(place), addresses):
                self.keys[place] = self.execute(place, addresses)
        except Exception as error:
            raise as_op_error(self.op.name, error) from error.__cause__

    def execute(self, place: Place, addresses: list[int]) -> Any:
        count = len(self.is_read)
        parts = zip(self.arrays, self.has_buffer, addresses, strict=True)
        tensors = [
            (Tensor if has else ShapeOnlyTensor)(BUFFERS, place, x.shape, x.dtype, i >= count, at)
            for i, (x, has, at) in enumerate(parts)
        ]
        inputs = with_leaves(self.inputs, tensors[:count])
        return execute_into(self.op, inputs, self.attrs, with_leaves(self.outputs, tensors[count:]))


def address_of(buffer: Any, like: Any) -> int:
    return dlpack.open_capsule(buffer.__dlpack__())[0].data if like.size else 0

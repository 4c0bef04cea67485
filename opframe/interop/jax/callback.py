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
from ...dispatch.executor import execute_into
from ...dispatch.namespace import each, leaves, with_leaves
from ...registry.op import Op


class XlaBuffers(ArrayLibrary, threading.local):
    """The buffers of the callback that this thread is running."""

    gives_outputs = True
    current_stream = 0

    def lend(self, buffer: Any, like: Any, place: Place, writable: bool) -> Tensor:
        address = dlpack.open_capsule(buffer.__dlpack__())[0].data if like.size else 0
        return Tensor(self, place, like.shape, like.dtype, writable, address)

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
        self.flat_inputs, self.flat_outputs = leaves(inputs), leaves(outputs)

    def __call__(self, context: Any, results: list[Any], *buffers: Any) -> None:
        place = dlpack.place_of(*results[0].__dlpack_device__())
        if place.backend != "cpu":
            BUFFERS.current_stream = context.stream
        unused = iter(buffers)
        tensors = [
            BUFFERS.lend(next(unused), x, place, writable=False)
            if read
            else ShapeOnlyTensor(BUFFERS, place, x.shape, x.dtype, False, 0)
            for x, read in zip(self.flat_inputs, self.is_read, strict=True)
        ]
        unused = iter(results)
        targets = each(lambda y: BUFFERS.lend(next(unused), y, place, writable=True), self.outputs)
        try:
            execute_into(self.op, with_leaves(self.inputs, tensors), self.attrs, targets)
        except Exception as error:
            raise as_op_error(self.op.name, error) from error.__cause__

"""A built library: calling it, and lending it arrays."""

import ctypes
import itertools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..core.dtypes import DTYPES
from ..core.errors import BackendError
from ..core.library import wrap
from ..core.place import CPU
from ..core.tensor import Tensor, TensorList
from . import wire
from .wire import Lent

CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, ctypes.POINTER(ctypes.c_char_p))
# The executor makes each an OpError, with the op's name.
ERRORS = {"value": ValueError, "type": TypeError, "memory": MemoryError}
NAMES = {dtype: name for name, dtype in DTYPES.items() if not name.startswith("float8")}


class Library:
    def __init__(self, path: Path) -> None:
        try:
            self.function = ctypes.CDLL(str(path)).opframe_call
        except OSError as error:
            raise BackendError(
                f"load_paddle_ops: the built library does not load: {error}"
            ) from None
        size = ctypes.POINTER(ctypes.c_size_t)
        self.function.argtypes = ctypes.c_char_p, CALLBACK, ctypes.c_int, ctypes.c_void_p, size
        self.function.restype = ctypes.c_void_p
        # What C++ holds, by lease. A tensor in a static variable stays here after its call.
        self.lent: dict[int, Tensor] = {}
        self.leases = itertools.count()

    def lend(self, value: Any) -> Any:
        if isinstance(value, (list, tuple, TensorList)):
            return [self.lend(item) for item in value]
        if not isinstance(value, Tensor):
            return value
        lease = next(self.leases)
        self.lent[lease] = value
        return Lent(lease, value.ptr, NAMES[value.dtype], value.shape, value.place is not CPU)

    def tensors(self, value: Any) -> Any:
        """What C++ sent, with the very tensors that it was lent, or views of them."""
        if isinstance(value, list):
            return [self.tensors(item) for item in value]
        if not isinstance(value, Lent):
            return value
        whole, shape, dtype = self.lent[value.lease], tuple(value.shape), DTYPES[value.dtype]
        if (value.address, shape, dtype) == (whole.ptr, whole.shape, whole.dtype):
            return whole
        start = value.address - whole.ptr
        stop = start + math.prod(shape) * dtype.itemsize
        if min(shape, default=0) < 0 or stop > whole.nbytes:
            raise ValueError(f"the op's code gave the shape {shape} to a tensor of {whole.shape}")
        return wrap(whole.data.reshape(-1).view("uint8")[start:stop].view(dtype).reshape(shape))

    def take_back(self, leases: list[int]) -> None:
        for lease in leases:
            del self.lent[lease]

    def call(
        self,
        name: str,
        request: list[Any],
        serve: Callable[[str, list[Any]], Any] | None = None,
        device: int = -1,
        stream: int = 0,
    ) -> Any:
        """Make a request for the op `name`. `serve(function, arguments)` answers the library's."""
        raised: list[BaseException] = []
        answer = b""  # It must outlive the callback.

        def callback(address: int, size: int, reply: Any) -> None:
            nonlocal answer
            try:
                function, arguments, ended = wire.Reader(ctypes.string_at(address, size)).read()
                self.take_back(ended)
                if serve is None:
                    raise BackendError(f"{name}: an infer function cannot use paddle::{function}")
                reply[0] = answer = wire.encode(self.lend(serve(function, self.tensors(arguments))))
            except BaseException as error:  # C++ unwinds first.
                raised.append(error)

        size, content = ctypes.c_size_t(), wire.encode(self.lend(request))
        address = self.function(content, CALLBACK(callback), device, stream, size)
        reader = wire.Reader(ctypes.string_at(address, size.value))
        (failure, outcome), cuda_error, ended = reader.read(), reader.read(), reader.read()
        try:
            if raised and failure:
                raise raised.pop()
            if cuda_error:
                raise BackendError(f"{name}: {cuda_error}" + (f"; {outcome}" if failure else ""))
            if failure:
                raise (
                    ERRORS[failure](outcome)
                    if failure in ERRORS
                    else BackendError(f"{name}: {outcome}")
                )
            return self.tensors(outcome)
        finally:
            self.take_back(ended)

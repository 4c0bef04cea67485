"""What a kernel gets as `ctx`, on any backend."""

from collections.abc import Sequence
from math import prod
from typing import Any, Self

import numpy as np

from ..core.dtypes import STANDARD, as_dtype
from ..core.place import Place
from ..core.tensor import Tensor
from . import deferred_errors
from .plan import Plan, sizes

# A trimmed result may keep this many times its size alive, and a few pages more.
MAX_WASTE_RATIO, MAX_WASTED_BYTES = 8, 32 << 10


class DeviceContext:
    """One call's view of a place: the caller's allocator, the outputs and error reports.

    The members from `capacity` on, `plan` and `targets` are opframe's own. `targets` are the `out=`
    tensors that the kernel may write directly, by output number.
    """

    __slots__ = ("plan", "targets")

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.targets: dict[int, Tensor] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        """End the call: undo what starting it changed, and raise what its kernels reported."""

    @property
    def place(self) -> Place:
        return self.plan.place

    def output(
        self, index: int = 0, shape: Sequence[int] | None = None, zero: bool = False
    ) -> Tensor:
        """Memory for an output, as the meta function described it: the caller's `out=` if possible.

        Give `shape` where the meta function left a size unknown.
        """
        try:
            meta = self.plan.metas[index]
        except (IndexError, TypeError):
            allowed = f"in [0, {len(self.plan.metas)})"
            raise ValueError(f"ctx.output's index must be {allowed}, got {index!r}") from None
        if type(meta) is not tuple:
            raise ValueError(f"output {index} is a list or absent; make its arrays with ctx.empty")
        shape = meta[0] if shape is None else sizes(shape)
        if self.targets and (tensor := self.targets.get(index)) and tensor.shape == shape:
            if zero:
                self.zero(tensor)
            return tensor
        return self.allocate_zeros(shape, meta[1]) if zero else self.allocate(shape, meta[1])

    def empty(self, shape: int | Sequence[int], dtype: Any) -> Tensor:
        """Uninitialised memory from the caller's allocator."""
        if type(shape) is int and shape >= 0:
            shape = (shape,)
        else:
            shape = sizes(shape if isinstance(shape, (tuple, list)) else [shape])
        return self.allocate(shape, STANDARD.get(dtype) or as_dtype(dtype))

    def zeros(self, shape: int | Sequence[int], dtype: Any) -> Tensor:
        """Zeroed memory from the caller's allocator."""
        shape = sizes(shape if isinstance(shape, (tuple, list)) else [shape])
        return self.allocate_zeros(shape, STANDARD.get(dtype) or as_dtype(dtype))

    def zero(self, tensor: Tensor) -> None:
        """Fill a contiguous tensor with zeros."""
        raise NotImplementedError

    def trim(self, tensor: Tensor, length: int) -> Tensor:
        """The first `length` rows of a tensor from `empty`, for a result of unknown size.

        It shares the memory if that wastes little and the library can, and else is a copy.
        """
        shape, library, dtype = tensor.shape, tensor.library, tensor.dtype
        if not shape or not 0 <= length <= shape[0]:
            raise ValueError(f"ctx.trim cannot keep {length} elements of shape {shape}")
        if length == shape[0]:
            return tensor
        length, row_bytes = int(length), tensor.size // shape[0] * dtype.itemsize
        thrifty = (shape[0] - MAX_WASTE_RATIO * length) * row_bytes <= MAX_WASTED_BYTES
        if thrifty and (start := library.shorten(tensor, length)):
            return start
        start = Tensor(library, tensor.place, (length, *shape[1:]), dtype, tensor.owner, tensor.ptr)
        start.view = None if tensor.view is None else tensor.view[:length]
        return self.contiguous(start)

    def report(self, message: str, *values: Any) -> None:
        """Raise an error in the data, `message.format(*values)`.

        Under `deferred_checks` this records the error and returns, and the kernel must go on.
        """
        name, pending = self.plan.name, deferred_errors.current()
        if not pending.deferring:
            raise deferred_errors.data_error(name, message, values)
        pending.errors.setdefault(
            (name, message), deferred_errors.data_error(name, message, values)
        )

    # No allocation can be larger than this many bytes.
    capacity: int

    def allocate(self, shape: Any, dtype: np.dtype) -> Tensor:
        plan = self.plan
        try:
            nbytes = prod(shape) * dtype.itemsize
        except TypeError:
            raise TypeError(f"ctx.output needs shape=, as the meta function gave {shape}") from None
        try:  # An allocator may promise memory that it does not have, or overflow, so ask first.
            if nbytes <= self.capacity:
                return plan.library.empty(plan.place, shape, dtype)
        except MemoryError:
            pass
        raise MemoryError(
            f"{dtype} of shape {shape} needs {nbytes / 2**30:.3g} GiB, more than is free on "
            f"{plan.place}, which has {self.capacity / 2**30:.3g} GiB in all"
        )

    def allocate_zeros(self, shape: Any, dtype: np.dtype) -> Tensor:
        tensor = self.allocate(shape, dtype)
        self.zero(tensor)
        return tensor

    def contiguous(self, tensor: Tensor) -> Tensor:
        """A contiguous copy, made with the caller's allocator."""
        copy = self.allocate(tensor.shape, tensor.dtype)
        self.copy(copy, tensor)
        return copy

    def copy(self, target: Tensor, source: Tensor) -> None:
        """Copy between tensors of one shape and dtype, laid out in any way."""
        raise NotImplementedError

    def join(self, stream: int | None) -> None:
        """Order this call, both ways, with another stream that uses one of its arrays.

        None is a stream that is not known, for whose sake the call ends with a sync.
        """

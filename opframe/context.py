"""What a kernel gets as `ctx`, on any backend."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import checks
from .dtypes import DTYPES, as_dtype
from .place import Place
from .tensor import Tensor

if TYPE_CHECKING:
    from .libraries.base import Library


def normalise(shape: Any, dtype: Any) -> tuple[tuple[int, ...], np.dtype]:
    if not isinstance(dtype, np.dtype):
        dtype = DTYPES[dtype] if dtype in DTYPES else as_dtype(dtype)
    return tuple(shape) if isinstance(shape, (tuple, list)) else (shape,), dtype


class DeviceContext:
    """One call's view of a place: the caller's allocator, the outputs and error reports."""

    __slots__ = ("_library", "_metas", "_op_name", "_targets", "place")
    # No allocation can be larger than this many bytes.
    _capacity: int

    def __init__(self, op_name: str, library: Library, place: Place, metas: Sequence[Any]) -> None:
        self._op_name = op_name
        self._library = library
        self.place = place
        self._metas = metas
        # The `out=` tensors that the kernel may write directly, by output number.
        self._targets: dict[int, Tensor] | None = None

    def output(
        self, index: int = 0, shape: Sequence[int] | None = None, zero: bool = False
    ) -> Tensor:
        """Memory for an output, as the meta function described it: the caller's `out=` if possible.

        Give `shape` where the meta function left a size unknown.
        """
        try:
            meta = self._metas[index]
        except (IndexError, TypeError):
            allowed = f"in [0, {len(self._metas)})"
            raise ValueError(f"ctx.output's index must be {allowed}, got {index!r}") from None
        shape = meta.shape if shape is None else tuple(shape)
        tensor = self._targets.get(index) if self._targets else None
        if tensor is None or tensor.shape != shape:
            return self._zeros(shape, meta.dtype) if zero else self._allocate(shape, meta.dtype)
        if zero:
            self.zero(tensor)
        return tensor

    def empty(self, shape: int | Sequence[int], dtype: Any) -> Tensor:
        """Uninitialised memory from the caller's allocator."""
        return self._allocate(*normalise(shape, dtype))

    def zeros(self, shape: int | Sequence[int], dtype: Any) -> Tensor:
        """Zeroed memory from the caller's allocator."""
        return self._zeros(*normalise(shape, dtype))

    def zero(self, tensor: Tensor) -> None:
        """Fill a contiguous tensor with zeros."""
        raise NotImplementedError

    def trim(self, tensor: Tensor, length: int) -> Tensor:
        """The first `length` elements of a 1-D tensor from `empty`, for a result of unknown size.

        It is a view if it keeps at least an eighth, and else a copy, which lets the rest be freed.
        """
        if tensor.ndim != 1 or not 0 <= length <= tensor.size:
            raise ValueError(f"ctx.trim cannot keep {length} elements of shape {tensor.shape}")
        if length == tensor.size:
            return tensor
        library, owner, length = tensor._library, tensor._owner, int(length)
        if 8 * length >= tensor.size and library.slices_are_views:
            return library.wrap(owner[:length])
        start = Tensor(owner, library, self.place, (length,), tensor.dtype, length, tensor.ptr)
        return self._contiguous(start)

    def report(self, message: str, *values: Any) -> None:
        """Raise an error in the data, `message.format(*values)`.

        Under `deferred_checks` this records the error and returns, and the kernel must go on.
        """
        name, ledger = self._op_name, checks.THREAD.ledger
        if not ledger.deferring:
            raise checks.data_error(name, message, values)
        ledger.errors.setdefault((name, message), checks.data_error(name, message, values))

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
        size = 1
        for length in shape:
            if type(length) is not int:  # NumPy's integers would overflow.
                if length is None:
                    raise TypeError(f"ctx.output needs shape=, as the meta function gave {shape}")
                return self._allocate(tuple(map(operator.index, shape)), dtype)
            size *= length
        try:
            # An allocator may promise memory that it does not have, or overflow, so ask first.
            if size * dtype.itemsize <= self._capacity:
                return self._library.empty(shape, dtype, size, self.place)
        except MemoryError:
            pass
        raise MemoryError(
            f"{dtype} of shape {shape} needs {size * dtype.itemsize / 2**30:.3g} GiB, more than "
            f"is free on {self.place}, which has {self._capacity / 2**30:.3g} GiB in all"
        )

    def _zeros(self, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
        tensor = self._allocate(shape, dtype)
        self.zero(tensor)
        return tensor

    def _contiguous(self, tensor: Tensor) -> Tensor:
        """A contiguous copy, made with the caller's allocator."""
        copy = self._allocate(tensor.shape, tensor.dtype)
        self._copy(copy, tensor)
        return copy

    def _copy(self, target: Tensor, source: Tensor) -> None:
        """Copy between tensors of one shape and dtype, laid out in any way."""
        raise NotImplementedError

    def _join(self, library: Library) -> None:
        """Order this call with the work of another library, which owns one of its arrays."""

    def _close(self, failed: bool) -> None:
        """End the call: undo what starting it changed, and raise what its kernels reported."""

"""What a CUDA kernel gets as `ctx`."""

from __future__ import annotations

import functools
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import checks
from ..context import DeviceContext
from ..errors import BackendError
from ..place import Place
from ..tensor import Tensor
from . import driver, pinned
from .copy import copy
from .device import DEVICES
from .kernel import CudaKernel, Function, Variant

if TYPE_CHECKING:
    from ..libraries.base import Library


@functools.cache
def cupy_library() -> Any:
    from ..libraries import cupy

    return cupy


class CUDAContext(DeviceContext):
    """A `DeviceContext` that launches kernels on the caller's current `stream` of a `device`.

    For the length of the call these are CuPy's current stream and device too, so a kernel may use
    CuPy on `x.data`.
    """

    __slots__ = ("_caller", "_capacity", "_undo", "_verdicts", "device", "stream")

    def __init__(self, op_name: str, library: Library, place: Place, metas: Sequence[Any]) -> None:
        DeviceContext.__init__(self, op_name, library, place, metas)
        self.device = device = DEVICES[place.index]
        self.stream = stream = library.stream(place)
        self._capacity = device.memory
        self._verdicts: list[pinned.Verdict] = []
        self._undo: list[tuple[Any, ...]] = []
        self._caller = driver.THREAD.caller
        cupy = cupy_library()
        previous = self._caller.current_context()
        if previous != device._context:
            driver.set_context(device._context)
            if previous or place.index:  # A thread with no context yet is on device 0 already.
                self._undo.append((driver.set_context, previous))
        previous_stream = cupy.current_stream()
        if previous_stream.ptr != stream:
            cupy.as_stream(stream).use()
            self._undo.append((previous_stream.use,))

    def launch(
        self,
        kernel: Variant | CudaKernel,
        blocks: int | tuple[int, ...],
        threads: int | tuple[int, ...],
        *arguments: Any,
        shared: int = 0,
    ) -> None:
        """Queue a kernel, with `shared` bytes of dynamic shared memory. No blocks is no launch.

        Arguments are packed as the kernel declares them: a `Tensor`, an address or None for a
        pointer, a number for a number (one that does not fit is an error), bytes for a struct.
        """
        grid = (*blocks, 1, 1)[:3] if isinstance(blocks, tuple) else (blocks, 1, 1)
        block = (*threads, 1, 1)[:3] if isinstance(threads, tuple) else (threads, 1, 1)
        if 0 in grid:
            return
        variant = kernel if isinstance(kernel, Variant) else kernel[()]
        device = self.device
        function = variant.functions.get(device)
        if function is None or (function.watched and function.edited()):
            function = variant.load(device)
        if shared + function.static_shared > device.shared_memory:
            raise BackendError(
                f"{self._op_name}: {variant.expression} needs {shared + function.static_shared} "
                f"bytes of shared memory, and a block may have {device.shared_memory}"
            )
        values = [a._ptr if type(a) is Tensor else 0 if a is None else a for a in arguments]
        caller = self._caller
        try:
            function.pack_into(
                caller.buffer, 0, *grid, *block, shared, self.stream, function.parameter_bytes,
                *values,
            )  # fmt: skip
        except (struct.error, TypeError, OverflowError) as error:
            raise misfit(variant, function, values, error) from None
        caller.launch(function.handle, variant.expression)

    def blocks(self, items: int, per_block: int, per_sm: int = 8) -> int:
        """Blocks for a grid-stride loop: enough for `items`, up to `per_sm` a multiprocessor."""
        return min(-(-items // per_block), per_sm * self.device.sm_count)

    def verdict(self, message: str, wait: bool = True) -> int:
        """An `opframe::Verdict*` for kernels to report an error in the data to.

        `message` is a constant in which {0}, {1} and {2} stand for the reported values. The call
        ends with a sync and raises the error, unless checks are deferred, a graph is being captured
        or `wait` is false: then `opframe.synchronize()` raises it.
        """
        ledger = checks.THREAD.ledger
        if self.stream and driver.is_capturing(self.stream):
            verdicts = checks.CAPTURED
        elif ledger.deferring or not wait:
            verdicts = ledger.verdicts
            ledger.devices.add(self.device)
        else:
            self._verdicts.append(pinned.acquire_verdict(self._op_name, message))
            return self._verdicts[-1].ptr
        key = (self._op_name, message)
        return (verdicts.get(key) or verdicts.setdefault(key, pinned.acquire_verdict(*key))).ptr

    def mailbox(self, advice: str) -> pinned.Mailbox:
        """Memory for kernels to send the host a result in, to be read after `synchronize()`.

        A graph cannot wait for the host, so under capture this raises, with `advice`. Call it
        before any launch, and a refused call leaves the capture as it was.
        """
        self._refuse_capture(advice)
        if pinned.THREAD.mailbox is None:
            pinned.THREAD.mailbox = pinned.Mailbox()
        return pinned.THREAD.mailbox

    def synchronize(self) -> None:
        """Wait for everything queued on the stream."""
        self._refuse_capture("call it outside the graph")
        driver.synchronize_stream(self.stream)

    def _refuse_capture(self, advice: str) -> None:
        if self.stream and driver.is_capturing(self.stream):
            raise BackendError(
                f"{self._op_name}: this call reads a result back from the GPU, so it cannot be "
                f"captured in a CUDA graph; {advice}"
            )

    def zero(self, tensor: Tensor) -> None:
        if tensor.size:
            driver.zero(tensor.ptr, tensor.nbytes, self.stream)

    def _copy(self, target: Tensor, source: Tensor) -> None:
        copy(self, target, source)

    def _join(self, library: Library) -> None:
        other = library.stream(self.place)
        if other != self.stream:
            driver.wait_for(self.stream, other)
            self._undo.append((driver.wait_for, other, self.stream))

    def _close(self, failed: bool) -> None:
        errors = None
        try:
            if self._verdicts:
                driver.synchronize_stream(self.stream)  # A sync, to read the verdicts.
                errors = [error for verdict in self._verdicts if (error := verdict.release())]
        finally:
            while self._undo:
                step, *arguments = self._undo.pop()
                step(*arguments)
        if errors and not failed:
            checks.raise_first(errors)


def misfit(variant: Variant, function: Function, values: list[Any], error: Exception) -> Exception:
    """Say which argument of a launch could not be packed."""
    name, codes = variant.expression, function.codes
    if len(values) != len(codes):
        return TypeError(f"{name} takes {len(codes)} arguments, got {len(values)}")
    for number, (code, value) in enumerate(zip(codes, values, strict=True), 1):
        try:
            struct.pack(code, value)
        except (struct.error, TypeError, OverflowError) as reason:
            if code == "P":
                return TypeError(f"argument {number} of {name} must be a GPU Tensor or an address")
            return ValueError(f"argument {number} of {name} cannot be {value!r}: {reason}")
    return ValueError(f"bad blocks, threads or shared for {name}: {error}")

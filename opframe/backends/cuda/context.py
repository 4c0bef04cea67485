"""What a CUDA kernel gets as `ctx`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...core.errors import BackendError
from ...core.tensor import Tensor
from ...dispatch import deferred_errors
from ...dispatch.context import DeviceContext
from ...dispatch.plan import Plan
from . import driver, launcher, pinned
from .copy import copy
from .device import DEVICES, Device
from .driver import Stream
from .kernel import CudaKernel, Variant
from .packing import MISFITS

# `receive` reads the mailbox this many times between asking the driver how the stream is doing,
# which lets other threads run. After so many rounds, a few milliseconds, it waits in the driver.
READS, ROUNDS = range(32), range(1000)


class CUDAContext(DeviceContext):
    """A `DeviceContext` that launches kernels on the caller's current `stream` of a `device`.

    For the length of the call these are CuPy's current stream and device too, so a kernel may use
    CuPy on `x.data`.
    """

    __slots__ = ("_undo", "_verdicts", "device", "launcher", "stream")

    def __init__(self, plan: Plan) -> None:
        self.plan, self.targets = plan, None
        self._verdicts: tuple[pinned.Verdict, ...] = ()
        # What the end of the call must do, in order.
        self._undo: tuple[Callable[[], Any], ...] = ()
        self.device: Device = DEVICES[plan.place.index]
        self.launcher = launcher.THREAD.launcher
        self.stream = plan.library.stream(plan.place)
        if not self.launcher.runs_in(self.device.context, self.stream):
            self._change_context()
        if restore := self.device.cupy.use_stream(self.stream):
            self._undo = (restore, *self._undo)

    def _change_context(self) -> None:
        """Begin a call whose stream, or whose thread, is not in the GPU's primary context.

        A green context shares the primary one's memory and code, so its stream is used as it is.
        For any other, the call runs on the primary one's default stream, in order with theirs.
        """
        primary, previous = self.device.context, driver.current_context()
        on_this_gpu = previous and int(driver.call("cuCtxGetDevice")) == self.device.index
        theirs = Stream.find(self.stream, previous if on_this_gpu else primary)
        context = primary
        if theirs.context != primary:
            if sm_count := theirs.green_multiprocessors():
                self.device = self.device.part(theirs, sm_count)
                context = theirs.context if self.stream in driver.DEFAULT_STREAMS else primary
            else:
                self.stream = 0
                self._take_turns(Stream(0, primary), theirs)
        if previous != context:
            driver.set_context(context)
            if previous or self.device.index:  # A thread with no context is on device 0 already.
                self._undo += (partial(driver.set_context, previous),)

    @property
    def capacity(self) -> int:  # type: ignore[override]
        return self.device.memory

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
        dimensions = None
        if type(blocks) is tuple or type(threads) is tuple:
            dimensions = xyz(blocks) + xyz(threads)
            blocks, threads = 0 not in dimensions[:3], 1
        if not blocks:
            return
        function, ready = kernel.loaded.get(self.device), self.launcher
        if function is None or function.watched:
            function = kernel.load(self.device)
        if shared and shared + function.static_shared > self.device.shared_memory:
            raise BackendError(
                f"{self.plan.name}: {function.name} needs {shared + function.static_shared} "
                f"bytes of shared memory, and a block may have {self.device.shared_memory}"
            )
        try:
            function.pack(ready.buffer, blocks, threads, shared, self.stream, arguments)
            if dimensions:
                launcher.DIMENSIONS.pack_into(ready.buffer, 0, *dimensions)
        except MISFITS as error:
            raise function.packer.misfit(function.name, arguments, error) from None
        if status := ready.launch(ready.config, function.handle, None, ready.extra):
            raise driver.failure(f"{self.plan.name}: {function.name}", status)

    def blocks(self, items: int, per_block: int, per_sm: int = 8) -> int:
        """Blocks for a grid-stride loop: enough for `items`, up to `per_sm` a multiprocessor."""
        needed, most = -(-items // per_block), per_sm * self.device.sm_count
        return needed if needed < most else most

    def verdict(self, message: str, wait: bool = True, early: bool = False) -> int:
        """An `opframe::Verdict*` for kernels to report an error in the data to.

        `message` is a constant in which {0}, {1} and {2} stand for the reported values. The call
        ends with a sync and raises the error, unless checks are deferred, a graph is being captured
        or `wait` is false: then `opframe.synchronize()` raises it. With `early`, the call waits
        only until a kernel that comes after those that report calls `opframe::settle`.
        """
        pending, key = deferred_errors.current(), (self.plan.name, message)
        if self.stream and self.launcher.is_capturing(self.stream):
            verdicts = pinned.CAPTURED
        elif pending.deferring or not wait:
            verdicts = pending.verdicts
            pending.devices.add(self.device)
        else:
            verdict = pinned.acquire_verdict(key)
            verdict.early, verdict.words[pinned.SETTLED] = early, 0
            self._verdicts += (verdict,)
            return verdict.ptr
        return (verdicts.get(key) or verdicts.setdefault(key, pinned.acquire_verdict(key))).ptr

    def mailbox(self, advice: str) -> pinned.Mailbox:
        """Memory for kernels to send the host a result in, for `receive` or `synchronize()`.

        A graph cannot wait for the host, so under capture this raises, with `advice`. Call it
        before any launch, and a refused call leaves the capture as it was.
        """
        if self.stream:
            self._refuse_capture(advice)
        idle = pinned.THREAD.mailboxes  # A kernel may call another op, which needs its own.
        mailbox = idle.pop() if idle else pinned.Mailbox()
        self._undo += (partial(idle.append, mailbox),)
        mailbox.key = pinned.random_bits(63)
        return mailbox

    def receive(self, mailbox: pinned.Mailbox) -> int:
        """Wait for the `opframe::Sealed` that a kernel writes at `mailbox.ptr`, with `mailbox.key`.

        Unlike `synchronize()` it does not wait for the kernel to end. The key then changes.
        """
        words, key = mailbox.words, mailbox.key
        mailbox.key = pinned.random_bits(63)
        for _ in ROUNDS:
            for _ in READS:
                if (value := words[0]) ^ words[1] == key:
                    return value
            if not self.launcher.is_busy(self.stream):
                break
        self.launcher.synchronize(self.stream)
        if words[0] ^ words[1] != key:
            raise BackendError(f"{self.plan.name}: no kernel wrote to the mailbox with its key")
        return words[0]

    def synchronize(self) -> None:
        """Wait for everything queued on the stream."""
        if self.stream:
            self._refuse_capture("call it outside the graph")
        self.launcher.synchronize(self.stream)

    def _refuse_capture(self, advice: str) -> None:
        if self.launcher.is_capturing(self.stream):
            raise BackendError(
                f"{self.plan.name}: this call reads a result back from the GPU, so it cannot be "
                f"captured in a CUDA graph; {advice}"
            )

    def zero(self, tensor: Tensor) -> None:
        if tensor.size:
            self.launcher.fill(tensor.ptr, 0, tensor.size * tensor.dtype.itemsize, self.stream)

    def copy(self, target: Tensor, source: Tensor) -> None:
        copy(self, target, source)

    def join(self, stream: int | None) -> None:
        if stream is None:
            self._undo = (self._finish, *self._undo)
        elif stream != self.stream:
            context = driver.current_context()
            self._take_turns(Stream.find(self.stream, context), Stream.find(stream, context))

    def _take_turns(self, ours: Stream, theirs: Stream) -> None:
        """Make our stream wait for theirs now, and theirs for ours at the end of the call."""
        captured = theirs.capture()
        if captured is not None and captured != ours.capture():
            raise BackendError(
                f"{self.plan.name}: an array's stream is being captured in a CUDA graph, but not "
                "the stream that the call runs on, which is the first input's; make the captured "
                "stream current in that input's library too"
            )
        # A graph runs later, so it has no order with a stream outside it.
        if ours != theirs and captured == ours.capture():
            ours.wait_for(theirs)
            self._undo = (partial(theirs.wait_for, ours), *self._undo)

    def _finish(self) -> None:
        if not self.launcher.is_capturing(self.stream):
            self.launcher.synchronize(self.stream)

    def _settle(self) -> bool:
        """Wait for the verdicts alone, if all are early. False if it takes a sync after all."""
        for verdict in self._verdicts:
            if not verdict.early or not self._await_flag(verdict.words, pinned.SETTLED):
                return False
        return True

    def _await_flag(self, words: memoryview, flag: int) -> bool:
        for _ in ROUNDS:
            for _ in READS:
                if words[flag]:
                    return True
            if not self.launcher.is_busy(self.stream):
                break
        return bool(words[flag])

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if not (self._verdicts or self._undo):
            return
        errors = []
        try:
            # A sync, to read the verdicts. And after a failure, a kernel that is still running must
            # not write to a mailbox that the next call has.
            if kind or (self._verdicts and not self._settle()):
                self._finish()
            for verdict in self._verdicts:
                if found := verdict.release():
                    errors.append(found)
                    del found
        finally:
            steps, self._undo = self._undo, ()
            for step in steps:
                step()
        if errors and not kind:
            deferred_errors.raise_first(errors)


def xyz(size: int | tuple[int, ...]) -> tuple[int, ...]:
    return (*size, 1, 1)[:3] if isinstance(size, tuple) else (size, 1, 1)

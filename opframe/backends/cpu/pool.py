"""The one thread pool that all CPU kernels share.

Numba's own `parallel=True` is never used: its OpenMP layer kills forked children, and its
workqueue layer aborts when two threads call it.
"""

import os
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from ...core.first_use import setting_up
from . import float_mode
from .thread_count import thread_count

Result = TypeVar("Result")

# About how long a thread holds the GIL on its way into a loop. Spinning workers start this far
# apart, as one that found the GIL taken would go to sleep.
HANDOVER_NS = 5000
_UNWATCHED = bytearray(1)


def parallel_for(fn: Callable[..., Result], n: int, *args: Any, grain: int = 1) -> list[Result]:
    """Call `fn(start, stop, *args)` on ranges that cover `range(n)`; give the results in order.

    There is at least one range and at most one for each thread. No range is cut shorter than
    `grain`. However this call ends, no thread is still running `fn` afterwards.
    """
    if n < 2 * grain or (parts := min(thread_count(), n // max(grain, 1))) < 2:
        return [fn(0, n, *args)]
    # The caller starts first. A little more to do saves it from waiting until a worker ends.
    lead = min(grain // 2, n - parts * grain)
    start = own = lead + (n - lead) // parts
    tasks = []
    for part in range(2, parts + 1):
        stop = lead + (n - lead) * part // parts
        tasks.append(_Task(fn, (start, stop, *args)))
        start = stop
    try:
        _workers.offer(tasks)
        results = [fn(0, own, *args)]
        for task in tasks:
            # The caller does whatever no worker has begun, so a busy pool never makes it wait.
            if task.call is None and not task.done[0]:
                _workers.spin(task.done, _UNWATCHED, 0)
            task.run()
            if task.error is not None:
                raise task.error
            results.append(task.result)
        return results
    finally:
        interrupt = None
        while tasks:
            try:
                for task in tasks:
                    task.call = None
                while tasks:
                    tasks[-1].wait_and_clear()
                    tasks.pop()
            except BaseException as error:  # Ctrl-C again: workers still hold the caller's arrays.
                interrupt = error
        if interrupt is not None:
            raise interrupt


class _Task:
    """A call, made by the first thread to reach it."""

    __slots__ = ("call", "done", "error", "result", "running")

    def __init__(self, fn: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.call: tuple[Callable[..., Any], tuple[Any, ...]] | None = (fn, args)
        self.result: Any = None
        self.error: BaseException | None = None
        self.running = threading.Lock()
        self.done = bytearray(1)

    def run(self) -> None:
        """Make the call, or wait for the thread that is making it."""
        with self.running:
            call, self.call = self.call, None
            if call is not None:
                try:
                    self.result = call[0](*call[1])
                except BaseException as error:
                    self.error = error
                del call

    def wait_and_clear(self) -> None:
        """Leave nothing of the caller's alive: a worker may hold this task for long."""
        with self.running:
            self.result = self.error = None


class _Workers:
    """Threads, started on demand, that take tasks from one queue. They spin before they sleep."""

    spin: Callable[[bytearray, bytearray, int], None]

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.tasks: queue.SimpleQueue[_Task] = queue.SimpleQueue()
        self.starting = threading.Lock()
        self.count = 0
        self.offered = bytearray(1)

    def offer(self, tasks: list[_Task]) -> None:
        if self.count < len(tasks):
            self._grow(len(tasks))
        if self.count:
            for task in tasks:
                self.tasks.put(task)
            self.offered[0] = True

    @setting_up()
    def _grow(self, count: int) -> None:
        from .spin import load  # It imports Numba.

        self.spin = load()
        with self.starting:
            while self.count < count:
                delay = HANDOVER_NS * (self.count + 1)
                try:
                    threading.Thread(None, self._serve, "opframe", (delay,), daemon=True).start()
                except RuntimeError:  # No more threads to be had: the caller does the rest.
                    return
                self.count += 1

    def _serve(self, delay_ns: int) -> None:
        float_mode.use_ieee()  # A thread inherits the mode of the one that started it.
        while True:
            task = self.tasks.get()
            task.run()
            if self.tasks.empty():
                self.offered[0] = False
                self.spin(self.offered, task.done, delay_ns)
            else:
                task.done[0] = True


_workers = _Workers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_workers.reset)

"""The one thread pool that all CPU kernels share.

Numba's own `parallel=True` is never used: its OpenMP layer kills forked children, and its
workqueue layer aborts when two threads call it.
"""

import itertools
import os
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")

# Above any real machine, and low enough that a typo cannot exhaust the process's threads.
MAX_THREADS = 1024


def thread_count() -> int:
    """How many threads a kernel may use: OPFRAME_NUM_THREADS, or else the CPUs we may run on."""
    setting = os.environ.get("OPFRAME_NUM_THREADS", "").strip()
    if not setting:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not (setting.isdecimal() and 1 <= int(setting) <= MAX_THREADS):
        raise ValueError(
            f"OPFRAME_NUM_THREADS must be a whole number from 1 to {MAX_THREADS}, got {setting!r}"
        )
    return int(setting)


def parallel_for(fn: Callable[..., Result], n: int, *args: Any, grain: int = 1) -> list[Result]:
    """Call `fn(start, stop, *args)` on ranges that cover `range(n)`; give the results in order.

    There is at least one range and at most one for each thread. No range is cut shorter than
    `grain`. However this call ends, no thread is still running `fn` afterwards.
    """
    if n < 2 * grain or (parts := min(thread_count(), n // max(grain, 1))) < 2:
        return [fn(0, n, *args)]
    # The caller starts first. A little more to do saves it from sleeping until a worker ends.
    lead = min(grain // 4, n - parts * grain)
    stops = [lead + (n - lead) * (i + 1) // parts for i in range(parts)]
    tasks = [_Task(fn, (*span, *args)) for span in itertools.pairwise([0, *stops])]
    try:
        _workers.offer(tasks[1:])
        # The caller does whatever no worker has begun, so a busy pool never makes it wait.
        for task in tasks:
            task.run()
            if task.error is not None:
                raise task.error
        return [task.result for task in tasks]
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

    __slots__ = ("call", "error", "result", "running")

    def __init__(self, fn: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.call: tuple[Callable[..., Any], tuple[Any, ...]] | None = (fn, args)
        self.result: Any = None
        self.error: BaseException | None = None
        self.running = threading.Lock()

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
    """Threads, started on demand, that take tasks from one queue."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.tasks: queue.SimpleQueue[_Task] = queue.SimpleQueue()
        self.starting = threading.Lock()
        self.count = 0

    def offer(self, tasks: list[_Task]) -> None:
        if self.count < len(tasks):
            self._grow(len(tasks))
        if self.count:
            for task in tasks:
                self.tasks.put(task)

    def _grow(self, count: int) -> None:
        with self.starting:
            while self.count < count:
                try:
                    threading.Thread(target=self._serve, name="opframe", daemon=True).start()
                except RuntimeError:  # No more threads to be had: the caller does the rest.
                    return
                self.count += 1

    def _serve(self) -> None:
        while True:
            self.tasks.get().run()


_workers = _Workers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_workers.reset)

"""Set-up that happens at first use: lazy imports, loading ops, building schemas.

Imports cannot be run side by side, interrupted or inherited half done, so set-up runs in one thread
at a time, with Ctrl-C held back, and a fork waits for it.
"""

# These two hold a lock across a fork, and imports need it. Our hook must come after theirs, so
# that it runs first.
import concurrent.futures.thread  # noqa: F401
import contextlib
import functools
import importlib
import logging  # noqa: F401
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

# Seconds to wait for another thread's set-up. It may be waiting for a module that we are importing.
PATIENCE = 30
POLL = 0.005

_lock: Any = threading.RLock()
# What a fork must not find taken. Each is a `threading.RLock`; a compiler may add its own.
FORK_LOCKS = [_lock]
_held: list[Any] = []


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Put a Ctrl-C off until the end of the block. A second one is not put off."""
    handler, pending = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return

    def hold(*arguments: Any) -> None:
        pending.append(arguments)
        if len(pending) > 1:
            handler(*arguments)

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is hold:
            signal.signal(signal.SIGINT, handler)
        if len(pending) == 1:
            handler(*pending[0])


@contextlib.contextmanager
def setting_up() -> Iterator[None]:
    alone = _lock.acquire(timeout=PATIENCE)
    try:
        with uninterrupted():
            yield
    finally:
        if alone:
            _lock.release()


@functools.cache
def imported(name: str) -> Any:
    """A module that is imported at its first use."""
    with setting_up():
        return importlib.import_module(name)


class Lazy(Generic[Value]):
    """A `functools.cached_property` whose value is made as set-up."""

    def __init__(self, make: Callable[[Any], Value]) -> None:
        self.make = make

    def __get__(self, owner: Any, kind: type) -> Value:
        with setting_up():
            value = self.make(owner)
        setattr(owner, self.make.__name__, value)
        return value


def _before_fork() -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        locks = [lock for lock in FORK_LOCKS if lock is not _lock or time.monotonic() < deadline]
        taken = [lock for lock in locks if lock.acquire(blocking=False)]
        if taken == locks:
            _held[:] = taken
            return
        for lock in taken:  # The holder of one may need another.
            lock.release()
        time.sleep(POLL)


def _after_fork() -> None:
    taken, _held[:] = _held[:], []
    for lock in taken:
        lock.release()


def _in_child() -> None:
    global _lock
    if _lock not in _held:
        _lock = FORK_LOCKS[0] = threading.RLock()
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)

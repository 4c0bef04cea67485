"""Errors in the data that are raised later than the call that met them."""

import contextlib
import contextvars
import os
import string
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from ..core.backend import BACKENDS
from ..core.errors import DataError


class _Formatter(string.Formatter):
    """`str.format`, in which `{0:u}` shows a verdict's int64 as the uint64 that it holds."""

    def format_field(self, value: Any, spec: str) -> str:
        return str(int(value) % 2**64) if spec == "u" else format(value, spec)


def data_error(op_name: str, message: str, values: Sequence[Any]) -> DataError:
    return DataError(f"{op_name}: {_Formatter().format(message, *values)}")


class PendingErrors:
    """The unraised errors of one `deferred_checks` block, or of a thread outside any.

    It has one entry per (op, message), so it stays small however many calls it sees.
    """

    def __init__(self, deferring: bool) -> None:
        self.deferring = deferring
        self.errors: dict[tuple[str, str], DataError] = {}
        # Verdicts that kernels may still be writing, and the devices they run on.
        self.verdicts: dict[tuple[str, str], Any] = {}
        self.devices: set[Any] = set()

    def settle(self) -> list[DataError]:
        """Wait for the kernels, and hand over every error, once."""
        for device in self.devices:
            device.synchronize()
        verdicts, self.verdicts, self.devices = self.verdicts, {}, set()
        errors, self.errors = list(self.errors.values()), {}
        return errors + [error for verdict in verdicts.values() if (error := verdict.release())]


class ThreadState(threading.local):
    def __init__(self) -> None:
        # The thread's own errors, then each of its open blocks. Those may end in any order.
        self.open = [PendingErrors(deferring=False)]
        # The `open` of the thread that this one is running a backward pass for.
        self.working_for: list[PendingErrors] | None = None


THREAD = ThreadState()
# The blocks that this asyncio task has entered. Other tasks of its thread are outside them.
ENTERED = contextvars.ContextVar[tuple[PendingErrors, ...]]("deferred_checks", default=())


def in_force() -> list[PendingErrors]:
    """The thread's own errors, then each block that the caller is inside."""
    own, *blocks = THREAD.open
    return [own, *(block for block in ENTERED.get() if block in blocks)]


def current() -> PendingErrors:
    """Where a call records its errors."""
    if THREAD.working_for is not None:
        return THREAD.working_for[-1]
    return THREAD.open[0] if len(THREAD.open) == 1 else in_force()[-1]


@contextlib.contextmanager
def deferred_checks() -> Iterator[None]:
    """Let this thread's calls record errors in the data instead of waiting to raise them.

    The end of the block, or `synchronize()` inside it, waits once and raises what was recorded.
    """
    block, open_blocks = PendingErrors(deferring=True), THREAD.open
    ENTERED.set((*in_force()[1:], block))
    open_blocks.append(block)
    try:
        yield
    except GeneratorExit:  # It would swallow the notes.
        raise_first(block.settle())
        raise
    except BaseException as error:
        annotate(error, block.settle())
        raise
    finally:
        open_blocks.remove(block)
    raise_first(block.settle())


def synchronize() -> None:
    """Wait for the GPUs, then raise any error in the data that this thread or a graph recorded."""
    errors = [error for backend in list(BACKENDS.values()) for error in backend.synchronize()]
    errors[:0] = [error for pending in in_force() for error in pending.settle()]
    raise_first(errors)


def raise_first(errors: list[DataError]) -> None:
    """Raise the first error, with the others as notes. No frame keeps it: that would be a cycle,
    which holds the failed call's memory until the collector runs."""
    if errors:
        annotate(errors[0], errors[1:])
        del errors[1:]
        raise errors.pop()


def annotate(error: BaseException, others: list[DataError]) -> None:
    for other in others:
        error.add_note(f"Also recorded: {other}")


def _forget_devices() -> None:
    """A forked child cannot use its parent's GPUs, but may still synchronize() its CPU work."""
    for pending in THREAD.open:
        pending.verdicts, pending.devices = {}, set()
    THREAD.open[0].errors = {}


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_devices)

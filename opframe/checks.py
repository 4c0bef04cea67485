"""Errors in the data that are raised later than the call that met them."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from .errors import DataError


def data_error(op_name: str, message: str, values: Sequence[Any]) -> DataError:
    return DataError(f"{op_name}: {message.format(*values)}")


class Ledger:
    """The unraised errors of one thread, or of one `deferred_checks` block in it.

    It has one entry per (op, message), so it stays small however many calls it sees.
    """

    def __init__(self, outer: "Ledger | None" = None) -> None:
        self.outer = outer
        self.deferring = outer is not None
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
        self.ledger = Ledger()


THREAD = ThreadState()
# Every GPU in use, and the verdicts written by CUDA graphs, which any thread may replay.
DEVICES: list[Any] = []
CAPTURED: dict[tuple[str, str], Any] = {}


@contextlib.contextmanager
def using(ledger: Ledger) -> Iterator[None]:
    """Record this thread's errors in `ledger`, which may be the thread's that it works for."""
    previous, THREAD.ledger = THREAD.ledger, ledger
    try:
        yield
    finally:
        THREAD.ledger = previous


@contextlib.contextmanager
def deferred_checks() -> Iterator[None]:
    """Let this thread's calls record errors in the data instead of waiting to raise them.

    The end of the block, or `synchronize()` inside it, waits once and raises what was recorded.
    """
    ledger = Ledger(THREAD.ledger)
    try:
        with using(ledger):
            yield
    except BaseException as error:
        annotate(error, ledger.settle())
        raise
    raise_first(ledger.settle())


def synchronize() -> None:
    """Wait for the GPUs, then raise any error in the data that this thread or a graph recorded."""
    for device in DEVICES:
        device.synchronize()
    errors: list[DataError] = []
    ledger: Ledger | None = THREAD.ledger
    while ledger is not None:
        errors = ledger.settle() + errors
        ledger = ledger.outer
    errors += filter(None, [verdict.take() for verdict in list(CAPTURED.values())])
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


def forget_devices() -> None:
    """Drop everything that refers to a GPU."""
    DEVICES.clear()
    CAPTURED.clear()
    THREAD.ledger = Ledger()

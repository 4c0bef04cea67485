"""What opframe asks of a kind of device."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from .errors import DataError
from .first_use import imported
from .place import Place

BACKEND_NAMES = ("cpu", "cuda")


class ThreadLimit(threading.local):
    """The most CPU threads that the calls of the thread that sets it may use."""

    count = sys.maxsize


THREAD_LIMIT = ThreadLimit()


class Backend:
    """`backends/<name>/backend.py` has one, as `BACKEND`. The defaults suit the host."""

    # Whether the host can read its memory.
    on_host = True
    # The library of `Tensor.data`, which also serves calls that have none of their own.
    array_library = "numpy"
    # The `DeviceContext` class that a call makes from its plan, and the same with `Guarded`.
    context: Any
    guarded_context: Any

    def missing(self) -> list[str]:
        """What this machine lacks to run it, and how to get that. Empty if it can run."""
        return []

    def require(self, place: Place) -> None:
        """Raise `BackendError` unless the place can be used."""

    def upload(self, values: np.ndarray, place: Place) -> Any:
        """A `Tensor` of these contiguous values."""
        raise NotImplementedError

    def download(self, tensor: Any) -> np.ndarray:
        """A tensor's values on the host."""
        return tensor.data

    def duplicate(self, tensor: Any) -> Any:
        """A contiguous copy of a tensor."""
        raise NotImplementedError

    def place_of(self, address: int) -> Place:
        """The device that some of this backend's memory is on."""
        raise NotImplementedError

    def order(self, place: Place, first: int, then: int) -> None:
        """Hold the stream `then` until what is queued on `first` is done. The host goes on."""

    def finish_default_stream(self, place: Place) -> None:
        """Wait for the default stream, in a way that is safe in a finaliser."""

    def synchronize(self) -> list[DataError]:
        """Wait for every device. Returns the errors that captured graphs have recorded."""
        return []

    def record(
        self, op: Any, plan: Any, inputs: list[Any], in_place: bool = False
    ) -> Callable[..., Any] | None:
        """What a plan's kernel does, as a function of the inputs' addresses, if that can be had.

        The function gives the call's results, or NotImplemented where it does not apply. If
        `in_place`, it writes the one result over the first input, and gives None.
        """
        return None

    def compile_only(self, op: Any, calls: Iterable[Any]) -> int:
        """With no device, compile what some calls of an op launch. Returns how many variants."""
        raise NotImplementedError

    def diagnose(self) -> Iterable[tuple[str, Callable[[], Iterator[str]]]]:
        """For `opframe doctor`: subjects, each with a test that yields its findings or raises."""
        return ()


class Backends(dict[str, Backend]):
    """The backends in use. Each is imported when it is first asked for."""

    def __missing__(self, name: str) -> Backend:
        return self.setdefault(name, imported(f"opframe.backends.{name}.backend").BACKEND)


BACKENDS = Backends()

"""The CPU backend, as the rest of opframe sees it."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ...core.backend import Backend
from ...core.errors import BackendError
from ...core.first_use import imported
from ...core.library import wrap
from ...core.place import Place
from ...core.tensor import Tensor
from .context import CPUContext
from .guard import GuardedCPUContext
from .thread_count import thread_count


class CPUBackend(Backend):
    context, guarded_context = CPUContext, GuardedCPUContext

    def upload(self, values: np.ndarray, place: Place) -> Tensor:
        return wrap(values)

    def duplicate(self, tensor: Tensor) -> Tensor:
        return wrap(tensor.data.copy())

    def diagnose(self) -> Iterable[tuple[str, Callable[[], Iterator[str]]]]:
        return [("cpu", try_numba)]


def try_numba() -> Iterator[str]:
    jit = imported(f"{__package__}.jit").jit
    if jit(lambda values: values[0] + values[1])(np.arange(3, 5)) != 7:
        raise BackendError("a compiled test kernel gave a wrong result")
    yield f"ok, {thread_count()} threads (OPFRAME_NUM_THREADS sets it)"


BACKEND = CPUBackend()

"""The CUDA backend, as the rest of opframe sees it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ...core.backend import Backend
from ...core.convert import to_tensor
from ...core.dtypes import bits_of
from ...core.errors import BackendError, DataError
from ...core.library import default_library
from ...core.place import CUDAPlace, Place
from ...core.tensor import Tensor
from ...dispatch.plan import Plan
from . import compiler, device, driver, pinned
from .compile_only import compile_kernels
from .context import CUDAContext
from .device import DEVICES
from .driver import Stream
from .guard import GuardedCUDAContext
from .recording import record
from .replay import ReplayWriter


def context_of(tensor: Tensor) -> CUDAContext:
    return CUDAContext(Plan("Tensor", tensor.library, tensor.library, tensor.place, []))


class CUDABackend(Backend):
    on_host = False
    array_library = "cupy"
    context, guarded_context = CUDAContext, GuardedCUDAContext

    def missing(self) -> list[str]:
        return device.missing()

    def require(self, place: Place) -> None:
        DEVICES[place.index]

    def upload(self, values: np.ndarray, place: Place) -> Tensor:
        library = default_library(place)
        with CUDAContext(Plan("to_tensor", library, library, place, [])):
            tensor, bits = library.empty(place, values.shape, values.dtype), bits_of(values.dtype)
            tensor.data.view(bits).set(values.view(bits))
        return tensor

    def download(self, tensor: Tensor) -> np.ndarray:
        with context_of(tensor) as ctx:
            dense = tensor if tensor.byte_strides is None else ctx.contiguous(tensor)
            return dense.data.view(bits_of(tensor.dtype)).get().view(tensor.dtype)  # A sync.

    def duplicate(self, tensor: Tensor) -> Tensor:
        with context_of(tensor) as ctx:
            return ctx.contiguous(tensor)

    def place_of(self, address: int) -> Place:
        """An empty array has no address, and counts as on the first GPU."""
        DEVICES[0]  # It says what is missing.
        return CUDAPlace(driver.device_of(address) if address else 0)

    def order(self, place: Place, first: int, then: int) -> None:
        if first != then:
            context = DEVICES[place.index].context
            producer, consumer = Stream.find(first, context), Stream.find(then, context)
            # A graph runs later, so it has no order with a stream outside it.
            if producer != consumer and producer.capture() == consumer.capture():
                consumer.wait_for(producer)

    def finish_default_stream(self, place: Place) -> None:
        with driver.current(DEVICES[place.index].context), driver.allowed_during_capture():
            # The query fails, harmlessly, while a stream that waits for this one is captured.
            if not driver.api().cuStreamIsCapturing(0)[0]:
                driver.call("cuStreamSynchronize", 0)

    def synchronize(self) -> list[DataError]:
        for gpu in list(DEVICES.values()):
            gpu.synchronize()
        verdicts = list(pinned.CAPTURED.values()) if DEVICES else []
        return [error for verdict in verdicts if (error := verdict.take())]

    def record(
        self, op: Any, plan: Plan, inputs: list[Any], in_place: bool = False
    ) -> Callable[..., Any] | None:
        recording = record(op, plan, inputs, in_place)
        return recording and ReplayWriter(op, plan, recording).write()

    def compile_only(self, op: Any, calls: Iterable[Any]) -> int:
        return compile_kernels(op, calls)

    def diagnose(self) -> Iterable[tuple[str, Callable[[], Iterator[str]]]]:
        return ("nvrtc", try_nvrtc), ("cuda", try_gpus)


def try_nvrtc() -> Iterator[str]:
    try:
        _, major, minor = compiler.load_nvrtc().nvrtcVersion()
    except BackendError as error:
        if not device.missing():
            raise
        yield f"{error}; '.[nvrtc12]' is enough to compile CUDA kernels without a GPU"
    else:
        yield f"{major}.{minor}"


def try_gpus() -> Iterator[str]:
    if lacks := device.missing():
        yield from (f"not available: {lack}" for lack in lacks)
        return
    for index in range(driver.call("cuDeviceGetCount")):
        gpu = DEVICES[index]
        # Reading a strided array back compiles and launches a kernel.
        values = to_tensor(np.arange(4), place=f"cuda:{index}").data[::-1]
        if to_tensor(values).tolist() != [3, 2, 1, 0]:
            raise BackendError(f"a test kernel gave a wrong result on cuda:{index}")
        yield (
            f"ok, cuda:{index} is {gpu.name}, sm_{gpu.arch}, {gpu.memory / 2**30:.0f} GiB, "
            f"{gpu.sm_count} SMs, {gpu.shared_memory // 1024} KiB of shared memory a block"
        )


BACKEND = CUDABackend()

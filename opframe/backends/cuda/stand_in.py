"""Runs a kernel's launch code with no GPU, on made-up addresses, and notes its launches."""

import math
import types
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import BackendError
from ...core.library import ArrayLibrary
from ...core.place import CUDAPlace, Place
from ...core.tensor import Tensor, TensorList, TensorMeta
from ...dispatch.plan import Plan, dispatch_dtype, infer, shape_and_dtype
from ...registry.op import Op
from . import pinned
from .context import CUDAContext, xyz
from .device import Device, shared_memory_cap
from .kernel import CudaKernel, Variant

PLACE = CUDAPlace(0)
SPACING = 1 << 44
# A loop that waits for the GPU's answer to change would go on for ever.
MAX_STEPS = 256
MAX_THREADS, MAX_GRID = 1024, (2**31 - 1, 65535, 65535)


def h100() -> Device:
    gpu = object.__new__(Device)
    gpu.index, gpu.name, gpu.arch, gpu.memory = 0, "a stand-in for an H100", 90, 80 << 30
    gpu.sm_count, gpu.threads_per_sm, gpu.l2_bytes, gpu.max_cluster = 132, 2048, 50 << 20, 8
    gpu.shared_memory_per_sm, gpu.shared_limit = 228 << 10, 227 << 10
    gpu.shared_memory = shared_memory_cap(gpu.shared_limit)
    return gpu


class NeedsAGpu(BaseException):
    """The launch code can be followed no further. It must not be able to catch this."""


class Launch(NamedTuple):
    variant: Variant
    arguments: tuple[Any, ...]
    shared: int


class Nowhere(ArrayLibrary):
    def __init__(self) -> None:
        self.last = 0

    def empty(
        self, place: Place, shape: tuple[int, ...], dtype: np.dtype, shift: int = 0
    ) -> Tensor:
        self.last += SPACING
        return Tensor(self, place, shape, dtype, None, self.last + shift)

    def shorten(self, tensor: Tensor, length: int) -> Tensor:
        return Tensor(
            self, tensor.place, (length, *tensor.shape[1:]), tensor.dtype, None, tensor.ptr
        )

    def view(self, tensor: Tensor) -> Any:
        raise NeedsAGpu


class StandInContext(CUDAContext):
    """Whatever the launch code reads back from the GPU is `answer`."""

    __slots__ = ("answer", "answered", "launches", "steps")

    def __init__(self, plan: Plan, answer: int) -> None:
        self.plan, self.targets, self.device, self.stream = plan, None, h100(), 0
        self.answer, self.answered, self.steps = answer, False, 0
        self.launches: list[Launch] = []

    def step(self) -> None:
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise NeedsAGpu

    def launch(
        self, kernel: Any, blocks: Any, threads: Any, *arguments: Any, shared: int = 0
    ) -> None:
        if not all(xyz(blocks)):
            return
        self.step()
        variant = kernel[()] if isinstance(kernel, CudaKernel) else kernel
        self.launches.append(Launch(variant, arguments, shared))
        for what, given, allowed in (
            ("threads", threads, 0 < math.prod(xyz(threads)) <= MAX_THREADS),
            ("blocks", blocks, all(0 < n <= m for n, m in zip(xyz(blocks), MAX_GRID, strict=True))),
        ):
            if not allowed:
                raise ValueError(f"{variant.expression} cannot be launched with {given} {what}")

    def verdict(self, message: str, wait: bool = True, early: bool = False) -> int:
        return self.allocate((pinned.VERDICT_WORDS,), np.dtype(np.int64)).ptr

    def mailbox(self, advice: str) -> Any:
        words = np.full(pinned.PAGE_WORDS, self.answer).data
        return types.SimpleNamespace(ptr=self.verdict(advice), words=words, key=1)

    def receive(self, mailbox: Any) -> int:
        self.synchronize()
        return self.answer

    def synchronize(self) -> None:
        self.step()
        self.answered = True

    def _nothing(self, *arguments: Any) -> None:
        pass

    zero = copy = join = _nothing  # type: ignore[assignment]


def rehearse(op: Op, metas: Sequence[Any], attrs: dict[str, Any]) -> Iterator[Launch]:
    """The launches for inputs like `metas`, aligned and not, whether the GPU finds little or much.

    Once the code has been given a made-up answer, it is no fault if it raises.
    """
    library = Nowhere()

    def placed(meta: Any, shifted: bool) -> Any:
        if isinstance(meta, TensorMeta):
            return library.empty(PLACE, meta.shape, meta.dtype, shifted * meta.dtype.itemsize)
        return meta and TensorList([placed(item, shifted) for item in meta])

    values = [attrs[name] for name in op.attr_names]
    largest = max((meta.size for meta in metas if isinstance(meta, TensorMeta)), default=1)
    for shifted in (False, True):
        inputs = [placed(meta, shifted) for meta in metas]
        outputs = infer(op, inputs, values)
        plan = Plan(op.name, library, library, PLACE, list(map(shape_and_dtype, outputs)))
        kernel = op.find_kernel(PLACE.backend, dispatch_dtype(op, inputs, attrs, outputs))
        for answer in dict.fromkeys((1, largest // 64, largest)):
            ctx = StandInContext(plan, answer)
            try:
                kernel.call(ctx, *inputs, *values)
            except (NeedsAGpu, MemoryError, BackendError):
                pass  # The last comes from a call of another op.
            except Exception as error:
                if not (ctx.answered or (isinstance(error, ImportError) and error.name == "cupy")):
                    raise
            yield from ctx.launches
            if not ctx.answered:
                break

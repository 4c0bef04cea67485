"""`opframe bench`: times an op on its samples scaled up, beside its reference and the floor."""

import functools
import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..backends.cpu.pool import parallel_for
from ..core.backend import BACKEND_NAMES, BACKENDS
from ..core.convert import to_tensor
from ..core.errors import OpValueError
from ..dispatch import executor
from ..dispatch.deferred_errors import synchronize
from ..dispatch.plan import split
from ..registry.lookup import as_dtypes
from ..registry.op import Op
from .check.call import Call, map_arrays
from .check.checker import check_backend_names
from .check.compare import compare, leaves
from .check.growth import LENGTHS, Axis, Grown, axes_of, grow, output_elements
from .check.guard import POISONS, FaultError
from .check.outcome import explain
from .check.races import loosened
from .check.samples import draw_samples, generator, usual_dtype

# Past the caches. A GPU needs more to hide the cost of a call.
ELEMENTS = {"cpu": 1 << 23, "cuda": 1 << 26}
COPY_BYTES = 1 << 28
ROUNDS, ROUND_SECONDS = 5, 0.03
SLOW_REFERENCE_SECONDS = 0.2
MAX_CASES = 3


class Timing(NamedTuple):
    case: str
    seconds: float
    floor_seconds: float
    reference_seconds: float
    # Whether the reference was timed on a smaller call, and its time multiplied.
    scaled: bool

    def __str__(self) -> str:
        about = "about " * self.scaled
        return (
            f"  {self.case}\n    {duration(self.seconds)}; the floor of "
            f"{duration(self.floor_seconds)} is {self.floor_seconds / self.seconds:.0%} of that; "
            f"the reference takes {about}{duration(self.reference_seconds)}, "
            f"{self.reference_seconds / self.seconds:,.1f} times as long"
        )


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:,.0f} µs" if seconds < 0.01 else f"{seconds * 1e3:,.1f} ms"


def seconds_of(function: Callable[[], Any]) -> float:
    """The median over some rounds of warm calls, each round ending with a sync."""

    def one_round(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            function()
        synchronize()
        return (time.perf_counter() - start) / calls

    one_round(1)
    calls = math.ceil(ROUND_SECONDS / one_round(1))
    return statistics.median(one_round(calls) for _ in range(ROUNDS))


@functools.cache
def bandwidth(backend: str) -> float:
    """The bytes that a large copy reads and writes in a second."""
    source, target = (to_tensor(np.ones(COPY_BYTES // 8), place=backend).data for _ in range(2))

    def copy(start: int = 0, stop: int | None = None) -> None:
        target[start:stop] = source[start:stop]

    on_threads = functools.partial(parallel_for, copy, len(source))
    return 2 * COPY_BYTES / seconds_of(on_threads if BACKENDS[backend].on_host else copy)


def runner(call: Call, backend: str) -> Callable[[], Any]:
    inputs = map_arrays(functools.partial(to_tensor, place=backend), call.inputs)
    return functools.partial(executor.call, call.op, (), inputs | call.attrs)


def length_for(axis: Axis, elements: int) -> int:
    """About the longest that the axis can be with so many elements in the inputs."""
    length = axis.size
    while axis.elements(longer := math.ceil(1.05 * length)) <= elements:
        length = longer
    return length


def time_axis(axis: Axis, backend: str, elements: int, rng: np.random.Generator) -> Timing | None:
    """None if the op does not take the sample once it has grown along this axis."""
    length = length_for(axis, elements)
    lengths = [*(n for n in LENGTHS if n < length), length]
    checked: Grown | None = None
    for grown in grow(axis, rng, lengths, elements, SLOW_REFERENCE_SECONDS):
        checked = grown
    if checked is None:
        return None
    tolerance = loosened(None, axis, checked)
    try:
        compare(checked.call.run(backend), checked.expected, tolerance, POISONS[0])
        call = checked.call if checked.length == length else axis.grown(length, rng)
        if output_elements(call) > 4 * elements:
            return None
        run = runner(call, backend)
        outputs = dict(zip(call.op.output_names, split(call.op, run(), "kernel"), strict=True))
    except OpValueError:
        return None
    read = {n: x for n, x in call.inputs.items() if not call.op.entry.inputs[n].no_need_buffer}
    moved = sum(array.nbytes for arrays in (read, outputs) for _, array in leaves(arrays))
    del outputs
    growth = axis.elements(length) / axis.elements(checked.length)
    floor = moved / bandwidth(backend)
    return Timing(str(call), seconds_of(run), floor, checked.seconds * growth, growth > 1)


def time_op(op: Op, backend: str, dtype: np.dtype, elements: int | None) -> Iterator[Timing]:
    """A result is compared with the reference's before the call is timed."""
    for part in ("reference", "samples"):
        if op.function(part) is None:
            raise FaultError(f"it has no {part}, which bench needs as check does")
    rng = generator(op, dtype, 0)
    calls = [(str(number), call) for number, call in enumerate(draw_samples(op, dtype, rng))]
    # A long axis has the most values to draw from.
    axes = sorted(axes_of(calls), key=lambda axis: -axis.size)
    timings = (time_axis(axis, backend, elements or ELEMENTS[backend], rng) for axis in axes)
    return itertools.islice(filter(None, timings), MAX_CASES)


def report(
    op: Op,
    backends: Sequence[str],
    dtypes: Sequence[str],
    elements: int | None,
    say: Callable[[str], None],
) -> bool:
    """Say how fast an op's kernels are. Returns whether each of them could be timed."""
    check_backend_names(op.name, backends)
    usable = [b for b in BACKEND_NAMES if not BACKENDS[b].missing() and op.kernels_of(b)]
    timed = []
    for backend in backends or usable or ["cpu"]:
        for dtype in as_dtypes(op.name, dtypes) or [usual_dtype(op.kernels_of(backend))]:
            op.find_kernel(backend, dtype)
            rate = bandwidth(backend) / 1e9
            say(f"{op.name} {backend} {dtype}, beside copies at {rate:,.0f} GB/s")
            cases = 0
            try:
                for timing in time_op(op, backend, dtype, elements):
                    say(str(timing))
                    cases += 1
                if not cases:
                    raise FaultError("no sample is valid once it is scaled up")
            except Exception as error:
                say(f"  FAILED: {explain(error)}")
                cases = 0
            timed.append(cases)
    return all(timed)

"""What each suite measures, and what a worker does with its share of one."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import opframe

from . import orders, startup, sweep
from .data import LARGE
from .machine import CPU, GPU, has_gpu, steady_malloc
from .measure import Bench
from .peers import LIBRARIES
from .results import Backend, Run, Suite
from .workload import Workload
from .workloads import discover

VERSIONED = ("numpy", "numba", "scipy", "torch", "paddle", "cupy", "jax")

# These have five times the figures of the table, and need each only to a few percent.
SWEEPS = ("sweep", "orders")
SWEEP_BUDGET_SHARE = 0.25


@dataclass(frozen=True)
class Job:
    suite: Suite
    backend: Backend
    libraries: tuple[str, ...]  # whose peers to run


SUITES: dict[str, Callable[[str], Iterable[Workload]]] = {
    "table": lambda backend: discover(),
    "sweep": lambda backend: sweep.points(backend, LARGE[backend]),
    "orders": lambda backend: orders.points(LARGE[backend]),
    "startup": lambda backend: (w for w in discover() if w.family in opframe.list_ops()),
}


@functools.cache
def workloads_of(job: Job) -> dict[str, Workload]:
    return {w.name: w for w in SUITES[job.suite](job.backend) if w.backend in (None, job.backend)}


def select(job: Job, patterns: Sequence[str]) -> list[str]:
    """The names of the rows. A pattern selects a name and all under it: "mode" is "mode/*"."""
    globs = [glob for pattern in patterns for glob in (pattern, f"{pattern}/*")]
    names = [name for name in workloads_of(job) if any(fnmatchcase(name, g) for g in globs)]
    if job.suite != "startup" or not names:
        return names
    first_of_op: dict[str, str] = {}
    for name in names:
        first_of_op.setdefault(workloads_of(job)[name].op, name)
    return [startup.IMPORT, *first_of_op.values()]


@functools.cache
def set_up(job: Job) -> Bench:
    if job.backend == "cuda" and not has_gpu():
        sys.exit("--backend cuda needs a GPU and a CUDA build of torch, which makes its inputs")
    steady_malloc()
    machine = GPU() if job.backend == "cuda" else CPU()
    libraries, budget = job.libraries, machine.seconds_per_figure
    if job.suite in SWEEPS:
        libraries = tuple(name for name in libraries if not LIBRARIES[name].compile)
        budget *= SWEEP_BUDGET_SHARE
    return Bench(machine, libraries, LARGE[job.backend], budget)


def rehearse(job: Job, name: str) -> None:
    """Fill the caches for one workload. A failure will show again when it is measured."""
    with contextlib.suppress(Exception, SystemExit):
        set_up(job).rehearse(workloads_of(job)[name])


def measure(job: Job, names: Sequence[str]) -> Iterator[Run]:
    """A run with no rows, then one for each row. It stops once the device is unusable."""
    bench = set_up(job)
    machine = bench.machine
    empty = Run(
        backend=job.backend,
        suite=job.suite,
        device=machine.name,
        bandwidth=machine.bandwidth,
        cache_bytes=machine.cache_bytes,
    )
    yield empty
    if job.suite == "startup":
        rows = startup.measure(job.backend, names)
    else:
        rows = (bench.measure(workloads_of(job)[name]) for name in names)
    for row in rows:
        versions = {n: str(sys.modules[n].__version__) for n in VERSIONED if n in sys.modules}
        yield empty.model_copy(update={"rows": [row], "versions": versions})
        try:
            machine.wait()
        except RuntimeError:  # A bad address fails every later call in its CUDA context.
            return

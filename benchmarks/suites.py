"""The three things that a run can measure, each as a stream of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import opframe

from . import startup, sweep
from .measure import Bench
from .peers import LIBRARIES
from .results import Row
from .workload import Workload
from .workloads import discover

# The sweep has ten times the figures of the table, and needs each only to a few percent.
SWEEP_BUDGET_SHARE = 0.25

Plan = tuple[int, Iterator[Row]]  # how many rows there will be, and the rows


def selected(workload: Workload, backend: str, patterns: Sequence[str]) -> bool:
    """A pattern selects a name, and every name under it: "mode" is "mode/*"."""
    globs = [glob for pattern in patterns for glob in (pattern, f"{pattern}/*")]
    return workload.backend in (None, backend) and any(fnmatchcase(workload.name, g) for g in globs)


def plan_table(bench: Bench, patterns: Sequence[str]) -> Plan:
    workloads = [w for w in discover() if selected(w, bench.machine.backend, patterns)]
    return len(workloads), map(bench.measure, workloads)


def plan_sweep(bench: Bench, patterns: Sequence[str]) -> Plan:
    backend = bench.machine.backend
    eager = [name for name in bench.libraries if not LIBRARIES[name].compile]
    bench = replace(bench, libraries=eager, budget=bench.budget * SWEEP_BUDGET_SHARE)
    points = [
        p for p in sweep.points(backend, bench.large) if selected(p.workload, backend, patterns)
    ]

    def measure(point: sweep.Point) -> Row:
        row = bench.measure(point.workload)
        row.position, row.elements = point.position, point.elements
        return row

    return len(points), map(measure, points)


def plan_startup(bench: Bench, patterns: Sequence[str]) -> Plan:
    backend = bench.machine.backend
    first_of_op: dict[str, Workload] = {}
    for workload in discover():
        if workload.op in opframe.list_ops() and selected(workload, backend, patterns):
            first_of_op.setdefault(workload.op, workload)
    workloads = list(first_of_op.values())
    return len(workloads) and len(workloads) + 1, startup.measure(backend, workloads)


SUITES = {"table": plan_table, "sweep": plan_sweep, "startup": plan_startup}

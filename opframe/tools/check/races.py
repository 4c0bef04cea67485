"""The faults that small samples hide: those of split loops, of many blocks and of races."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...backends.cpu.split import RANGES, SplitCPUContext
from ...core.errors import OpValueError
from .call import Call
from .compare import compare, default_tolerance, is_inexact, leaves
from .growth import Axis, Grown, axes_of, grow
from .guard import POISONS, splitting
from .outcome import Outcome

# How many of the ways to grow the samples are tried, and how often the largest call of each is run.
MAX_AXES, REPEATS = 4, 4
MAX_GROWN_TOLERANCE = 0.01
# Larger than any block.
LARGE = 1025
# The most elements that a sample is grown to, so that a kernel's own grain splits it.
MAX_CONFIRMING_ELEMENTS = 1 << 25


def loosened(tolerance: float | None, axis: Axis, grown: Grown) -> float:
    """The errors of a sum grow as the root of its length, and it is no longer exact."""
    floats = [y.dtype for _, y in leaves(grown.expected) if is_inexact(y.dtype)]
    least = max([tolerance or 0, *map(default_tolerance, floats)])
    return max(least, min(least * math.sqrt(grown.length / axis.size), MAX_GROWN_TOLERANCE))


def run_split(call: Call, expected: Any, tolerance: float | None, keeps_grain: bool) -> None:
    with splitting(keeps_grain):
        compare(call.run("cpu"), expected, tolerance, POISONS[0])


def check_splits(
    outcome: Outcome, label: str, call: Call, expected: Any, tolerance: float | None
) -> None:
    """Split each loop, whatever its grain.

    A kernel may count on its grain, so a fault is dropped if it does not show in a call that is
    large enough to be split within the grain.
    """
    if "synchronized" in call.op.entry.tags:
        return
    outcome.case = f"{label}, split into {RANGES} ranges: {call}"
    try:
        run_split(call, expected, tolerance, keeps_grain=False)
        outcome.runs += 1
    except Exception:
        shortfall, rng = SplitCPUContext.shortfall, np.random.default_rng(outcome.seed)
        for axis in axes_of([(label, call)]) if shortfall > 1 else ():
            length = math.ceil(axis.size * shortfall) + 1
            for grown in grow(axis, rng, [length], MAX_CONFIRMING_ELEMENTS):
                try:
                    run_split(grown.call, grown.expected, loosened(tolerance, axis, grown), True)
                except Exception:
                    break
                if SplitCPUContext.shortfall:
                    return
        raise


def check_large(
    outcome: Outcome, backend: str, calls: Mapping[str, Call], rng: np.random.Generator
) -> None:
    largest = max(
        (x.size for call in calls.values() for _, x in leaves(call.inputs)), default=LARGE
    )
    tried = 0
    for axis in axes_of(calls.items()):
        try:
            length = check_axis(outcome, backend, axis, rng)
        except Exception:
            if not axis.may_need_distinct_ids():
                raise
            outcome.skipped.append(f"{axis.label} grown, as it fails, perhaps for its repeated ids")
            continue
        largest, tried = max(largest, length), tried + bool(length)
        if tried == MAX_AXES:
            break
    if largest < LARGE:
        outcome.skipped.append("large inputs, as no sample is large or valid once grown")


def check_axis(outcome: Outcome, backend: str, axis: Axis, rng: np.random.Generator) -> int:
    """Run ever larger calls, and the last one several times. Returns its length, or 0."""
    last = None
    for grown in grow(axis, rng):
        label = f"{axis.label} with its {axis.size} grown to {grown.length}"
        outcome.case, tolerance = f"{label}: {grown.call}", loosened(outcome.tolerance, axis, grown)
        try:
            first = grown.call.run(backend)
        except OpValueError:  # The op checks for something that growing has undone.
            break
        compare(first, grown.expected, tolerance, POISONS[0])
        outcome.runs += 1
        if backend == "cpu" and last is None:
            check_splits(outcome, label, grown.call, grown.expected, tolerance)
        last = label, grown, tolerance, first
    if last is None:
        return 0
    label, grown, tolerance, first = last
    outcome.case = f"{label}, run again: {grown.call}"
    for _ in range(REPEATS - 1):
        results = grown.call.run(backend, poison=POISONS[1])
        outcome.runs += 1
        if "nondeterministic" in axis.call.op.entry.tags:
            compare(results, grown.expected, tolerance, POISONS[1])
        else:
            compare(results, first, 0, POISONS[1], "the first run")
    return grown.length

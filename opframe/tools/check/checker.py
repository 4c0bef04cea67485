"""Puts each of an op's kernels through every test, and says how it went."""

import dataclasses
import itertools
import reprlib
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ...core.backend import BACKEND_NAMES, BACKENDS
from ...core.errors import OpValueError
from ...dispatch import replay
from ...registry import lookup
from ...registry.contract import check_parameters
from .call import Call
from .compare import compare, leaves, tolerance_for
from .gradient import check_gradient
from .guard import POISONS, FaultError
from .layouts import LAYOUTS
from .outcome import Outcome, explain
from .races import check_large, check_splits
from .samples import check_refusal, draw_all, emptied, flattened, generator, is_empty, usual_dtype
from .transforms import check_transforms
from .without_device import check_without_device


def check_backend_names(name: str, backends: Iterable[str]) -> None:
    for backend in set(backends) - set(BACKEND_NAMES):
        raise OpValueError(f"{name}: backend must be {' or '.join(BACKEND_NAMES)}, got {backend!r}")


def check_kernels(
    name: str,
    backends: Iterable[str],
    dtypes: Iterable[Any],
    seed: int,
    tolerance: float | None,
    stand_in: bool = False,
) -> Iterator[Outcome]:
    """Test an op's kernels: all of them, unless some backends or dtypes are given."""
    op = lookup.find(name)
    asked = [backends] if isinstance(backends, str) else list(backends)
    only = lookup.as_dtypes(name, dtypes)
    check_backend_names(name, asked)
    if seed < 0 or not (tolerance is None or tolerance >= 0):
        raise OpValueError(f"{name}: seed and tolerance must be 0 or more, got {seed}, {tolerance}")

    whole = Outcome(op, None, None, seed, tolerance, stand_in)
    try:
        found = {
            b: [d for d in op.kernels_of(b) if not only or d in only]
            for b in asked or BACKEND_NAMES
        }
        if not any(found.values()):
            wanted = " ".join(map(str, (*asked, *only)))
            raise FaultError(f"it has no kernel{wanted and ' for '}{wanted}")
        for part in ("reference", "samples"):
            if op.function(part) is None:
                advice = f"add {part}.py to its folder" if op.folder else f"give define_op {part}="
                raise FaultError(f"it has no {part}; {advice}")
        what, inputs = f"{op.name}: the reference", tuple(op.entry.inputs)
        check_parameters(op.function("reference"), what, (), inputs, op.attr_names)
    except Exception as error:
        yield dataclasses.replace(whole, failure=explain(error))
        return

    for backend, keys in found.items():
        runnable = BACKENDS[backend].on_host or not (stand_in or BACKENDS[backend].missing())
        for dtype in keys if runnable else [None] * bool(keys):
            outcome = Outcome(
                op, backend, dtype, seed, tolerance_for(op, dtype, tolerance), stand_in
            )
            try:
                if dtype is None:
                    check_without_device(outcome, backend, keys, required=backend in asked)
                else:  # Large calls are slow, and their faults seldom depend on the dtype.
                    check_kernel(outcome, backend, dtype, grows=dtype == usual_dtype(keys))
            except Exception as error:
                outcome.failure = explain(error)
            yield outcome


def check_kernel(outcome: Outcome, backend: str, dtype: np.dtype, grows: bool) -> None:
    op = outcome.op
    rng = generator(op, dtype, outcome.seed)
    outcome.case = "drawing the samples"
    samples, bad = draw_all(op, dtype, rng)
    calls = {f"sample {number}": call for number, call in enumerate(samples)}
    if not samples:
        raise FaultError(f"it has no samples for {dtype}")
    if op.inputs and not any(map(is_empty, samples)):
        made = ((label, empty) for label, call in calls.items() for empty in emptied(call))
        calls |= {f"{label} emptied": empty for label, empty in itertools.islice(made, 1)}
        if len(calls) == len(samples):
            outcome.skipped.append("empty inputs, as no sample is empty or valid once emptied")

    told: dict[str, bool] = {}
    expected = {}
    for label, call in calls.items():
        outcome.case = f"{label}: {call}"
        if call.dtype() != dtype:
            raise FaultError(f"a sample for {dtype} runs the kernel for {call.dtype()}")
        expected[label] = call.reference()
        check_values(outcome, backend, label, call, expected[label])
        outcome.case = f"{label}, gradient: {call}"
        for name, tested in check_gradient(call, backend, rng).items():
            told[name] = told.get(name, False) or tested
    for number, sample in enumerate(bad):
        outcome.case = f"bad sample {number}: {reprlib.repr(sample.arguments)}"
        check_refusal(op, sample, backend, dtype)
        outcome.runs += 1
    if backend == "cpu":
        for label, call in calls.items():
            check_splits(outcome, label, call, expected[label], outcome.tolerance)
    if grows:
        check_large(outcome, backend, calls, rng)
        check_transforms(outcome, backend, calls, rng)
    outcome.case = ""
    for name in (name for name, tested in told.items() if not tested):
        outcome.skipped.append(f"the gradient of {name}, as no sample is finite and smooth")


def check_values(outcome: Outcome, backend: str, label: str, call: Call, expected: Any) -> None:
    """Run a call in every layout, with both poisons, twice over, replayed, and with `out=`."""
    tags = call.op.entry.tags
    poisons = itertools.cycle(POISONS)

    def attempt(how: str, call: Call, expected: Any, layout: str, out: Any = None) -> Any:
        outcome.case = f"{label}, {how}: {call}"
        poison = next(poisons)
        results = call.run(backend, [layout], poison, out)
        outcome.runs += 1
        compare(results, expected, outcome.tolerance, poison)
        return results

    first = attempt("contiguous", call, expected, "contiguous")
    second = attempt("run again", call, expected, "contiguous")
    if "nondeterministic" not in tags:
        compare(second, first, 0, POISONS[1], "the first run")
    if call.op.find_kernel(backend, call.dtype()).replay:
        with replay.using("always"), warnings.catch_warnings():
            warnings.filterwarnings("error", ".* is declared with replay=True")
            attempt("replayed", call, expected, "contiguous")
    for layout in [name for name in LAYOUTS if name not in ("contiguous", "broadcast")]:
        attempt(layout, call, expected, layout)
    if flat := flattened(call):
        attempt("broadcast", flat, flat.reference(), "broadcast")

    if "out" in call.op.schema.names:  # The name is taken, so the op has no `out=`.
        return
    arrays = {name: y for name, y in expected.items() if isinstance(y, np.ndarray)}
    attempt("with out= off alignment", call, expected, "one element off alignment", arrays)
    if "inplace" in tags:
        for name, y in arrays.items():
            alike = [n for n, x in leaves(call.inputs) if (x.shape, x.dtype) == (y.shape, y.dtype)]
            for source in dict.fromkeys(alike[:2] + alike[-1:]):
                attempt(f"with out={source}", call, expected, "contiguous", {name: source})

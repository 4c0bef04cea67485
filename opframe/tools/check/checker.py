"""Puts each of an op's kernels through every test, and says how it went."""

import dataclasses
import itertools
import os
import sysconfig
import traceback
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...core.backend import BACKEND_NAMES, BACKENDS
from ...core.errors import BackendError, CompileError, OpValueError
from ...dispatch import replay
from ...registry import lookup
from ...registry.contract import check_parameters
from ...registry.op import Op
from .call import Call
from .compare import compare, leaves
from .gradient import check_gradient
from .guard import POISONS, FaultError
from .layouts import LAYOUTS
from .samples import draw_samples, emptied, flattened, generator, is_empty

NOT_THE_USERS = (Path(__file__).parents[2], *map(sysconfig.get_path, ("stdlib", "purelib")))


@dataclasses.dataclass
class Outcome:
    """How one kernel fared, or else all of a backend's, or the op as a whole."""

    op: Op
    backend: str | None
    dtype: np.dtype | None
    seed: int
    tolerance: float | None
    runs: int = 0
    # What was being tried last, and what went wrong with it.
    case: str = ""
    failure: str = ""
    skipped: list[str] = dataclasses.field(default_factory=list)

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of `check_op` that repeat it."""
        options = {
            "backends": self.backend and [self.backend],
            "dtypes": None if self.dtype is None else [str(self.dtype)],
            "seed": self.seed,
            "tolerance": self.tolerance,
        }
        return {name: value for name, value in options.items() if value is not None}

    def __str__(self) -> str:
        parts = self.op.name, self.backend, self.dtype
        title = " ".join(str(part) for part in parts if part is not None)
        if self.failure:
            return f"{title}: FAILED: {self.failure}" + (self.case and f"\n  case: {self.case}")
        notes = [f"ok, {self.runs} runs"] if self.runs else []
        return f"{title}: {'; '.join(notes + [f'SKIPPED {what}' for what in self.skipped])}"


def explain(error: Exception) -> str:
    """A fault in our words; any other error with its type and the user's line that raised it."""
    if isinstance(error, (FaultError, CompileError)):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)[1:]
    theirs = [
        frame
        for frame in frames
        if not frame.filename.startswith("<frozen")
        and not any(Path(frame.filename).is_relative_to(str(folder)) for folder in NOT_THE_USERS)
    ]
    where = f" (at {theirs[-1].filename}:{theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{where}"


def check_kernels(
    name: str, backends: Iterable[str], dtypes: Iterable[Any], seed: int, tolerance: float | None
) -> Iterator[Outcome]:
    """Test an op's kernels: all of them, unless some backends or dtypes are given."""
    op = lookup.find(name)
    asked = [backends] if isinstance(backends, str) else list(backends)
    only = lookup.as_dtypes(name, dtypes)
    for backend in set(asked) - set(BACKEND_NAMES):
        raise OpValueError(f"{name}: backend must be {' or '.join(BACKEND_NAMES)}, got {backend!r}")
    if seed < 0 or not (tolerance is None or tolerance >= 0):
        raise OpValueError(f"{name}: seed and tolerance must be 0 or more, got {seed}, {tolerance}")

    whole = Outcome(op, None, None, seed, tolerance)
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
        runnable = not BACKENDS[backend].missing()
        for dtype in keys if runnable else [None] * bool(keys):
            outcome = Outcome(op, backend, dtype, seed, tolerance)
            try:
                if dtype is None:
                    check_without_device(outcome, backend, required=backend in asked)
                else:
                    check_kernel(outcome, backend, dtype)
            except Exception as error:
                outcome.failure = explain(error)
            yield outcome


def check_without_device(outcome: Outcome, backend: str, required: bool) -> None:
    lacks = ", and ".join(BACKENDS[backend].missing())
    if required or os.environ.get(f"OPFRAME_REQUIRE_{backend.upper()}") == "1":
        raise FaultError(f"{backend.upper()} is required, but {lacks}")
    functions = [kernel.function for kernel in outcome.op.kernels_of(backend).values()]
    try:
        count = BACKENDS[backend].compile_only(functions)
    except CompileError:
        raise
    except BackendError as error:
        outcome.skipped.append(f"running, as {lacks}; and compiling, as {error}")
    else:
        outcome.skipped.append(f"running (kernel variants compiled: {count}), as {lacks}")


def check_kernel(outcome: Outcome, backend: str, dtype: np.dtype) -> None:
    op = outcome.op
    rng = generator(op, dtype, outcome.seed)
    outcome.case = "drawing the samples"
    samples = draw_samples(op, dtype, rng)
    calls = {f"sample {number}": call for number, call in enumerate(samples)}
    if not samples:
        raise FaultError(f"it has no samples for {dtype}")
    if op.inputs and not any(map(is_empty, samples)):
        made = ((label, empty) for label, call in calls.items() for empty in emptied(call))
        calls |= {f"{label} emptied": empty for label, empty in itertools.islice(made, 1)}
        if len(calls) == len(samples):
            outcome.skipped.append("empty inputs, as no sample is empty or valid once emptied")

    told: dict[str, bool] = {}
    for label, call in calls.items():
        outcome.case = f"{label}: {call}"
        if call.dtype() != dtype:
            raise FaultError(f"a sample for {dtype} runs the kernel for {call.dtype()}")
        check_values(outcome, backend, label, call)
        outcome.case = f"{label}, gradient: {call}"
        for name, tested in check_gradient(call, backend, rng).items():
            told[name] = told.get(name, False) or tested
    outcome.case = ""
    for name in (name for name, tested in told.items() if not tested):
        outcome.skipped.append(f"the gradient of {name}, as no sample is finite and smooth")


def check_values(outcome: Outcome, backend: str, label: str, call: Call) -> None:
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

    expected = call.reference()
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

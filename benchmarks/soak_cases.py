"""The soak's cases: an op's samples in random layouts, some of them spoilt on purpose."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import opframe
from opframe.backends.cuda.device import DEVICES
from opframe.core.dtypes import DTYPES
from opframe.registry import lookup
from opframe.tools.check.call import Call
from opframe.tools.check.checker import explain
from opframe.tools.check.compare import compare, is_inexact, leaves, tolerance_for
from opframe.tools.check.guard import POISONS, FaultError
from opframe.tools.check.layouts import LAYOUTS
from opframe.tools.check.samples import draw_samples, flattened

from .soak_repeats import Loop, Rng, refreshed

SPOILT_SHARE = 0.3
OUT_SHARE = 0.15
# Every case is repeated on contiguous arrays with no out=. This share is in other layouts too.
LAID_OUT_SHARE = 0.3
# This share is first repeated as often as it takes to be replayed by default.
WARMED_UP_SHARE = 0.2
# A wild value may ask for gigabytes that do fit. Above this, the allocator refuses.
MAX_ALLOCATION = 2**27

Outputs = dict[str, Any]


class Settings(NamedTuple):
    backend: str
    tolerance: float | None = 0
    torch: bool = False  # whether repeated calls also take torch tensors


class Case(NamedTuple):
    call: Call
    # How it was spoilt, if it was. It may then be refused, and has to be if `must_fail`.
    spoilt: str = ""
    must_fail: bool = False


class Verdict(NamedTuple):
    op: str
    refused: bool = False
    mismatch: str = ""


def pick(choices: Sequence[Any], rng: Rng) -> Any:
    return choices[int(rng.integers(len(choices)))]


def with_array(call: Call, old: np.ndarray, new: np.ndarray) -> Call:
    return call.map(lambda array: new if array is old else array)


def extreme_value(call: Call, rng: Rng) -> Case | None:
    name, array = pick(list(leaves(call.inputs)), rng)
    if not array.size or array.dtype.kind not in "iuVfc":
        return None
    if is_inexact(array.dtype):
        value = pick([np.nan, np.inf, -np.inf, -0.0], rng)
    else:
        limits = np.iinfo(array.dtype)
        value = pick([limits.min, limits.max, limits.max // 2 + 1, -2, -(2**20)], rng)
        value = max(value, limits.min)
    changed = array.copy()
    changed.flat[rng.integers(array.size)] = value
    return Case(with_array(call, array, changed), f"{name} holds {value}")


def other_shape(call: Call, rng: Rng) -> Case | None:
    name, array = pick(list(leaves(call.inputs)), rng)
    shorter = [array[:-1], array[..., :-1]] if array.ndim else []
    changed = pick([array[None], array.reshape(-1), *shorter], rng)
    return Case(with_array(call, array, changed), f"{name} has shape {changed.shape}")


def other_dtype(call: Call, rng: Rng) -> Case | None:
    spec = pick(call.op.inputs, rng)
    arrays = [array for _, array in leaves({"": call.inputs[spec.name]})]
    dtype = pick([d for d in DTYPES.values() if d not in spec.dtypes] or [None], rng)
    if not arrays or dtype is None:
        return None
    changed = np.zeros(arrays[-1].shape, dtype)
    return Case(with_array(call, arrays[-1], changed), f"{spec.name} is {dtype}", must_fail=True)


def other_attribute(call: Call, rng: Rng) -> Case | None:
    names = [name for name, value in call.attrs.items() if type(value) is int]
    if not names:
        return None
    name = pick(names, rng)
    old = call.attrs[name]
    takes_fractions = "float" in call.op.entry.attrs[name].type
    # With a larger factor on floats, the reference's sums are rounded and have no one right value.
    huge = 2**20 if takes_fractions and is_inexact(call.dtype()) else 2**62
    value = pick([-1, 0, old - 1, old + 1, huge, -2 * huge, 2**64, "1", 1.5], rng)
    must_fail = value in ("1", 2**64) or (value == 1.5 and not takes_fractions)
    return Case(
        Call(call.op, call.inputs, call.attrs | {name: value}), f"{name}={value!r}", must_fail
    )


SPOILERS: list[Callable[[Call, Rng], Case | None]] = [
    *(extreme_value, extreme_value, other_shape, other_dtype, other_attribute)
]


@contextlib.contextmanager
def small_memory(backend: str) -> Iterator[None]:
    owner, name = (opframe.CPUContext, "capacity") if backend == "cpu" else (DEVICES[0], "memory")
    with mock.patch.object(owner, name, MAX_ALLOCATION):
        yield


class Unspecified(Exception):
    """The op neither defines nor looks for this data, so it need only have stayed in bounds."""


class Trial:
    """The calls of one case. Each that is not refused must give what the reference does."""

    def __init__(self, settings: Settings, rng: Rng) -> None:
        self.backend, self.tolerance, self.rng = settings.backend, settings.tolerance, rng
        self.layouts = [pick(["contiguous", pick(list(LAYOUTS), rng)], rng) for _ in range(4)]
        self.poison = pick(POISONS, rng)
        self.with_out = rng.random() < OUT_SHARE
        kind = pick(["Tensor", "array", "array", *["torch"] * 3 * settings.torch], rng)
        self.loop = Loop(self.backend, kind, pick([False, True], rng), self.poison)
        self.latest: list[object] = []  # what a mismatch says of the call

    def out_for(self, call: Call, expected: Outputs) -> Outputs:
        if not self.with_out or "out" in call.op.schema.names:
            return {}
        return {name: y for name, y in expected.items() if isinstance(y, np.ndarray)}

    def note(self, case: Case, how: str, out: Outputs | None = None) -> None:
        remarks = [case.spoilt, how, "with out=" if out else ""]
        self.latest = [case.call, "; ".join(filter(None, remarks))]

    def guarded(self, case: Case) -> Outputs | None:
        """What the case must give, or None if it is refused."""
        call = case.call
        self.note(case, f"layouts {self.layouts}")
        expected = None if case.spoilt else call.reference()
        out = self.out_for(call, expected or {})
        self.note(case, f"layouts {self.layouts}", out)
        results = unless_refused(case, call.run, self.backend, self.layouts, self.poison, out)
        if results is None:
            return None
        if case.must_fail:
            raise FaultError("the call was not refused")
        try:
            expected = expected or call.reference()
        except NotImplementedError:
            raise Unspecified from None
        compare(results, expected, self.tolerance, self.poison)
        return expected

    def plain(self, case: Case, expected: Outputs | None) -> None:
        """It must end as it did under the guard."""
        self.note(
            case, f"repeated, on a plain {self.loop.kind}" + ", deferred" * self.loop.deferred
        )
        if expected is not None:
            compare(self.loop.plain(case.call), expected, self.tolerance, self.poison)
        elif unless_refused(case, self.loop.plain, case.call) is not None:
            raise FaultError("the call was refused the first time only")

    def refresh(self, sample: Case) -> tuple[Case, Outputs | None]:
        """A valid case with the sample's shapes, and other values if any will do."""
        for call in refreshed(sample.call, self.rng):
            fresh = Case(call, "values drawn anew")
            with contextlib.suppress(Unspecified):
                if (expected := self.guarded(fresh)) is not None:
                    return fresh, expected
        return sample, sample.call.reference()

    def run(self, sample: Case, spoilt: Case | None) -> bool:
        """Whether the spoilt case was refused. It comes between two valid calls of its shapes."""
        expected = self.guarded(sample)
        if self.rng.random() < WARMED_UP_SHARE:
            self.note(sample, f"in a loop, on a plain {self.loop.kind}")
            self.loop.warm_up(sample.call)
        self.plain(sample, expected)
        refused = False
        if spoilt:
            with contextlib.suppress(Unspecified):
                expected = self.guarded(spoilt)
                refused = expected is None
                self.plain(spoilt, expected)
        fresh, expected = self.refresh(sample)
        self.plain(fresh, expected)
        if expected and self.rng.random() < LAID_OUT_SHARE:
            out = self.out_for(fresh.call, expected)
            self.note(fresh, f"repeated, in layouts {self.layouts}", out)
            results = self.loop.laid_out(fresh.call, self.layouts, out)
            compare(results, expected, self.tolerance, self.poison)
        return refused


def unless_refused(case: Case, run: Callable[..., Outputs], *arguments: Any) -> Outputs | None:
    try:
        return run(*arguments)
    except opframe.OpError as error:
        if not case.spoilt or isinstance(error, opframe.BackendError):
            raise
        return None


def judge(call: Call, settings: Settings, rng: Rng) -> Verdict:
    tolerance = tolerance_for(call.op, call.dtype(), settings.tolerance)
    trial = Trial(settings._replace(tolerance=tolerance), rng)
    if "broadcast" in trial.layouts:
        call = flattened(call) or call
    spoil = rng.random() < SPOILT_SHARE and any(leaves(call.inputs))
    spoilt = pick(SPOILERS, rng)(call, rng) if spoil else None
    try:
        return Verdict(call.op.name, refused=trial.run(Case(call), spoilt))
    except Exception as error:
        lines = [explain(error), *map(str, trial.latest)]
        return Verdict(call.op.name, mismatch="\n  ".join(lines))


def play(ops: Sequence[str], settings: Settings, seed: int, number: int) -> list[Verdict]:
    """One batch: all the samples of a random op and dtype. The arguments alone decide it."""
    rng = np.random.default_rng([seed, number])
    op = lookup.find(pick(ops, rng))
    dtype = pick(sorted(op.kernels_of(settings.backend), key=str), rng)
    with small_memory(settings.backend):
        return [judge(call, settings, rng) for call in draw_samples(op, dtype, rng)]

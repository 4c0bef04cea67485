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
from opframe.tools.check.compare import compare, is_inexact, leaves
from opframe.tools.check.guard import POISONS, FaultError
from opframe.tools.check.layouts import LAYOUTS
from opframe.tools.check.samples import draw_samples, flattened

SPOILT_SHARE = 0.3
OUT_SHARE = 0.15
# A wild value may ask for gigabytes that do fit. Above this, the allocator refuses.
MAX_ALLOCATION = 2**27

Rng = np.random.Generator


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
    if not array.size or array.dtype.kind not in "iVfc":
        return None
    if is_inexact(array.dtype):
        value = pick([np.nan, np.inf, -np.inf, -0.0], rng)
    else:
        limits = np.iinfo(array.dtype)
        value = pick([limits.min, limits.max, limits.max // 2 + 1, -2, -(2**20)], rng)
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
    value = pick([-1, 0, old - 1, old + 1, 2**62, -(2**63), 2**64, "1", 1.5], rng)
    must_fail = type(value) is not int or value == 2**64
    return Case(
        Call(call.op, call.inputs, call.attrs | {name: value}), f"{name}={value!r}", must_fail
    )


SPOILERS: list[Callable[[Call, Rng], Case | None]] = [
    *(extreme_value, extreme_value, other_shape, other_dtype, other_attribute)
]


@contextlib.contextmanager
def small_memory(backend: str) -> Iterator[None]:
    owner, name = (opframe.CPUContext, "_capacity") if backend == "cpu" else (DEVICES[0], "memory")
    with mock.patch.object(owner, name, MAX_ALLOCATION):
        yield


def judge(case: Case, backend: str, tolerance: float | None, rng: Rng) -> Verdict:
    """Run a case. A call that is not refused must give what the reference does."""
    call = case.call
    layouts = [pick(["contiguous", pick(list(LAYOUTS), rng)], rng) for _ in range(4)]
    poison = pick(POISONS, rng)
    expected = out = None
    try:
        if not case.spoilt:
            if "broadcast" in layouts:
                call = flattened(call) or call
            expected = call.reference()
            if rng.random() < OUT_SHARE and "out" not in call.op.schema.names:
                out = {name: y for name, y in expected.items() if isinstance(y, np.ndarray)}
        try:
            results = call.run(backend, layouts, poison, out)
        except opframe.OpError as error:
            if not case.spoilt or isinstance(error, opframe.BackendError):
                raise
            return Verdict(call.op.name, refused=True)
        if case.must_fail:
            raise FaultError("the call was not refused")
        compare(results, expected or call.reference(), tolerance, poison)
    except Exception as error:
        how = [case.spoilt, f"layouts {layouts}", "with out=" if out else ""]
        lines = [explain(error), str(call), "; ".join(filter(None, how))]
        return Verdict(call.op.name, mismatch="\n  ".join(lines))
    return Verdict(call.op.name)


def play(
    ops: Sequence[str], backend: str, tolerance: float | None, seed: int, number: int
) -> list[Verdict]:
    """One batch: all the samples of a random op and dtype. The arguments alone decide it."""
    rng = np.random.default_rng([seed, number])
    op = lookup.find(pick(ops, rng))
    dtype = pick(sorted(op.kernels_of(backend), key=str), rng)
    verdicts = []
    with small_memory(backend):
        for call in draw_samples(op, dtype, rng):
            spoil = rng.random() < SPOILT_SHARE and any(leaves(call.inputs))
            case = pick(SPOILERS, rng)(call, rng) if spoil else None
            verdicts.append(judge(case or Case(call), backend, tolerance, rng))
    return verdicts

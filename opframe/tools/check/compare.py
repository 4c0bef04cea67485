"""Compares a kernel's results with a reference's."""

from collections.abc import Iterator, Mapping
from typing import Any

import ml_dtypes
import numpy as np

from ...registry.op import Op
from .guard import FaultError

# The default tolerance in units of the dtype's epsilon: two roundings for the half and float8
# types, whose kernels work in float32, and room for a long sum in another order for the others.
HALF_ROUNDINGS = 2
ROUNDINGS = 128


def is_inexact(dtype: np.dtype) -> bool:
    return dtype.kind not in "biu"


def widen(array: np.ndarray) -> np.ndarray:
    """Floats as float64, and complex numbers as complex128. Anything else as it is."""
    if not is_inexact(array.dtype):
        return array
    with np.errstate(invalid="ignore"):  # bfloat16 warns of NaN.
        return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def default_tolerance(dtype: np.dtype) -> float:
    return float(ml_dtypes.finfo(dtype).eps) * (
        HALF_ROUNDINGS if dtype.itemsize <= 2 else ROUNDINGS
    )


def tolerance_for(op: Op, dtype: np.dtype | None, asked: float | None) -> float | None:
    """An `approximate` op is held neither to its reference's bits nor to more than float32 is."""
    if asked or dtype is None or "approximate" not in op.entry.tags:
        return asked
    return default_tolerance(np.dtype(np.float32)) if dtype == np.float64 else None


def leaves(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each array among some inputs or outputs, with the name that a message calls it by."""
    for name, value in values.items():
        if isinstance(value, list):
            yield from ((f"{name}[{i}]", item) for i, item in enumerate(value))
        elif value is not None:
            yield name, value


def agree(actual: np.ndarray, expected: np.ndarray, tolerance: float | None) -> np.ndarray:
    """Which elements are right. Any NaN equals any other.

    The tolerance is relative to an element plus the mean element, as terms may have cancelled.
    """
    if not is_inexact(expected.dtype):
        return actual == expected
    tolerance = default_tolerance(expected.dtype) if tolerance is None else tolerance
    if expected.dtype.kind == "c":
        real = agree(actual.real, expected.real, tolerance)
        return real & agree(actual.imag, expected.imag, tolerance)
    a, e = widen(actual), widen(expected)
    same = (a == e) & (np.signbit(a) == np.signbit(e)) | np.isnan(a) & np.isnan(e)
    if not tolerance or same.all():
        return same
    finite = np.isfinite(e)
    with np.errstate(all="ignore"):
        mean = (np.abs(e[finite]) / finite.sum()).sum()
        return same | finite & (np.abs(a - e) <= tolerance * np.abs(e) + tolerance * mean)


def compare(
    results: Mapping[str, Any],
    expected: Mapping[str, Any],
    tolerance: float | None,
    poison: int,
    source: str = "the reference",
) -> None:
    """Raise `FaultError` at the first output that is not what `source` gave."""
    got, wanted = dict(leaves(results)), dict(leaves(expected))
    if got.keys() != wanted.keys():
        raise FaultError(f"the outputs are {list(got)}, but {source} gives {list(wanted)}")
    for name, want in wanted.items():
        actual = got[name]
        if (actual.dtype, actual.shape) != (want.dtype, want.shape):
            raise FaultError(
                f"{name} is {actual.dtype} of shape {actual.shape}, but {source} gives "
                f"{want.dtype} of shape {want.shape}"
            )
        wrong = ~np.asarray(agree(actual, want, tolerance))
        if not wrong.any():
            continue
        at = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
        unwritten = set(actual[(*at, ...)].tobytes()) == {poison}
        found = "was never written" if unwritten else f"is {actual[at]}"
        raise FaultError(
            f"{name}{list(at) or ''} {found}, but {source} gives {want[at]} "
            f"({wrong.sum()} of {wrong.size} elements differ)"
        )

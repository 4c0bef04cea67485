"""Test an op's kernels against its reference, as `opframe check` does."""

import warnings
from collections.abc import Iterable
from typing import Any

from ..interop.paddle.call import call_paddle
from ..tools.check.checker import check_kernels
from ..tools.check.guard import guarded
from ..tools.check.samples import MustRaise

__all__ = ["MustRaise", "call_paddle", "check_op", "guarded"]


def check_op(
    op: str,
    *,
    backends: Iterable[str] = (),
    dtypes: Iterable[Any] = (),
    seed: int = 0,
    tolerance: float | None = None,
    stand_in: bool = False,
) -> None:
    """Test every kernel of an op, or those of some backends and dtypes.

    Raises `AssertionError` with each failing case, and warns of whatever could not be tested.
    `tolerance` is relative, for floats; 0 asks for the same bits, and None for a few roundings.
    `stand_in` tests CUDA kernels as a machine with no GPU does.
    """
    __tracebackhide__ = True
    failures = []
    for outcome in check_kernels(op, backends, dtypes, seed, tolerance, stand_in):
        if outcome.failure:
            options = ", ".join(f"{name}={value!r}" for name, value in outcome.options.items())
            failures.append(f"{outcome}\n  repeat: opframe.testing.check_op({op!r}, {options})")
        elif outcome.skipped:
            warnings.warn(str(outcome), stacklevel=2)
    if failures:
        raise AssertionError("\n".join(failures))

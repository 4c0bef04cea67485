"""When a call is replayed.

A kernel that declares `replay=True` has its allocations and launches written down by the backend,
as a plain function of the inputs' addresses. A plan that keeps being used runs that instead.
"""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from ..core.errors import OpValueError
from ..core.tensor import Tensor, TensorList
from ..registry import table
from ..registry.op import Op
from .plan import Plan
from .shortcut import make_shortcut

# The call at which a plan is recorded, by OPFRAME_REPLAY. Recording costs what 30 replays save.
RECORD_AT = {"on": 30, "always": 1, "off": 0}
# Each of an op's shortcuts is tried in turn, at about half a microsecond each.
MAX_SHORTCUTS = 4

_mode = os.environ.get("OPFRAME_REPLAY", "").strip() or "on"


@contextlib.contextmanager
def using(mode: str) -> Iterator[None]:
    """Work as with OPFRAME_REPLAY=`mode`, in the whole process."""
    global _mode
    previous, _mode = _mode, mode
    table.forget_plans()
    try:
        yield
    finally:
        _mode = previous
        table.forget_plans()


def replayed(op: Op, plan: Plan, inputs: list[Any], as_written: Any) -> Any:
    """The results of a call with contiguous inputs; NotImplemented if its kernel must be run."""
    plan.calls += 1
    period = RECORD_AT.get(_mode)
    if period is None:
        raise OpValueError(f"OPFRAME_REPLAY must be one of {', '.join(RECORD_AT)}, got {_mode!r}")
    if period and not plan.calls % period:
        plan.replay = plan.replay or plan.backend.record(op, plan, inputs)
        plan.replayable = plan.replay is not None
        offer_shortcut(op, plan, as_written)
    if plan.replay is None:
        return NotImplemented
    addresses = []
    for value in inputs:
        if isinstance(value, Tensor):
            addresses.append(value.ptr)
        elif isinstance(value, TensorList):
            addresses += value.pointers
    return plan.replay(*addresses)


def offer_shortcut(op: Op, plan: Plan | None, as_written: Any) -> None:
    """Each time that a replayed plan has come another period of calls the long way, shorten it."""
    if plan is None or not plan.replay or not as_written or plan.calls % RECORD_AT[_mode]:
        return
    shortcuts = op.shortcuts
    # A plan that is no longer the op's belongs to a kernel that has been replaced.
    if plan in list(op.plans.values()) and (shortcut := make_shortcut(op, plan, *as_written)):
        shortcuts[:] = [shortcut, *shortcuts[: MAX_SHORTCUTS - 1]]

"""What is done for a call that keeps coming.

A kernel that declares `replay=True` has its allocations and launches written down by the backend,
as a plain function of the inputs' addresses, which later calls run instead. With or without that,
the call may get a shortcut.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from ..core.errors import OpValueError
from ..core.tensor import Tensor, TensorList
from ..registry import table
from ..registry.op import Op
from . import shortcut
from .plan import Plan

# By OPFRAME_REPLAY, the calls after which a plan is reviewed. Recording costs what 30 replays save.
PERIODS = {"on": 30, "always": 1, "off": sys.maxsize}
# Each of an op's shortcuts is tried in turn, at about half a microsecond each.
MAX_SHORTCUTS = 4

setting = os.environ.get("OPFRAME_REPLAY", "").strip() or "on"
period = PERIODS.get(setting, 0)


@contextlib.contextmanager
def using(mode: str) -> Iterator[None]:
    """Work as with OPFRAME_REPLAY=`mode`, in the whole process."""
    global period
    previous, period = period, PERIODS[mode]
    table.forget_plans()
    try:
        yield
    finally:
        period = previous
        table.forget_plans()


def review(op: Op, plan: Plan, inputs: list[Any], as_written: Any) -> None:
    """Speed up a plan to which a period of plain calls has come the long way."""
    if not period:
        raise OpValueError(f"OPFRAME_REPLAY must be one of {', '.join(PERIODS)}, got {setting!r}")
    if not plan.reviewed and plan.kernel.replay and plan.attrs.shared:
        plan.replay = plan.backend.record(op, plan, inputs)
    plan.calls, plan.reviewed = 0, True
    offer_shortcut(op, plan, as_written)


def offer_shortcut(op: Op, plan: Plan | None, as_written: Any) -> None:
    """Make a shortcut to the replay of a plan that has just been reviewed."""
    if plan is None or plan.calls or not plan.replay or not as_written:
        return
    with contextlib.suppress(shortcut.Unsuitable):
        add_shortcut(op, plan, shortcut.to_replay(op, plan, as_written))


def add_shortcut(op: Op, plan: Plan, made: Any) -> None:
    shortcuts = op.shortcuts
    # A plan that is no longer the op's belongs to a kernel that has been replaced.
    if plan in list(op.plans.values()):
        shortcuts[:] = [made, *shortcuts[: MAX_SHORTCUTS - 1]]


def review_op(op: Op, plan: Plan, as_written: Any, key: Any, then: Any) -> None:
    """Speed up an op to which a period of plain calls, of any shapes, has come the long way."""
    op.calls = 0
    if as_written:
        with contextlib.suppress(shortcut.Unsuitable):
            op.shortcut_to_planning = shortcut.to_planning(op, plan, as_written, key, then)


def addresses(inputs: list[Any]) -> list[int]:
    """The arguments of a replay."""
    found = []
    for value in inputs:
        if isinstance(value, Tensor):
            found.append(value.ptr)
        elif isinstance(value, TensorList):
            found += value.pointers
    return found

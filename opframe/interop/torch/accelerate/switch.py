"""Turning it on and off."""

import atexit
import os
from typing import Any

import torch

from ....core.errors import OpTypeError, RegistryError
from ....registry import lookup, stand_ins, table
from . import internals
from .kernel import Kernel
from .report import OPEN, Report
from .takeover import LOCK, Takeover, give_back

RUNNING: list[Takeover] = []
# The takeovers of each open report. The newest report's are the ones that run.
TAKEOVERS: dict[Report, list[Takeover]] = {}


def accelerate(always: bool = False) -> Report:
    """Make torch's own functions run opframe's kernels, in every thread, until `report.stop()`.

    A call goes to torch if no stand-in can serve it or, unless `always`, if torch is as quick. The
    report counts both kinds. As a context manager, it stops at the end of the block.
    """
    if not isinstance(always, bool):
        raise OpTypeError(f"accelerate: always must be True or False, got {always!r}")
    internals.require_support()
    internals.hide_from_dynamo(Kernel.call)
    takeovers, report = declared_takeovers(always), Report(stop)
    with LOCK:
        OPEN.append(report)
        TAKEOVERS[report] = takeovers
        try:
            run_newest()
        except BaseException:
            stop(report)
            raise
    return report


def stop(report: Report) -> None:
    with LOCK:
        if report in OPEN:
            OPEN.remove(report)
            del TAKEOVERS[report]
            run_newest()


def run_newest() -> None:
    give_back(RUNNING)
    RUNNING.clear()
    for takeover in TAKEOVERS[OPEN[-1]] if OPEN else ():
        RUNNING.append(takeover)
        takeover.start()


def declared_takeovers(always: bool) -> list[Takeover]:
    """Of two stand-ins for one overload, a user's wins over a built-in one, and then the later."""
    ops = list(lookup.all_ops().values())
    ops = [*table.BUILTIN.values(), *(op for op in ops if op is not table.BUILTIN.get(op.name))]
    chosen = {
        find_overload(name, op.name): (op, stand_in)
        for op in ops
        for stand_in in stand_ins.of(op)
        for name in stand_in.operators
    }
    takeovers: dict[str, Takeover] = {}
    for overload, (op, stand_in) in chosen.items():
        name = internals.schema_of(overload).name
        takeover = takeovers.setdefault(name, Takeover(name, always))
        takeover.kernels.append(Kernel(takeover, overload, op, stand_in))
    return list(takeovers.values())


def find_overload(name: str, op_name: str) -> Any:
    namespace, _, rest = name.partition("::")
    operator, _, overload = rest.partition(".")
    try:
        found = getattr(getattr(getattr(torch.ops, namespace), operator), overload or "default")
    except AttributeError:
        raise RegistryError(f"{op_name} stands in for {name}, which torch does not have") from None
    arguments = internals.schema_of(found).arguments
    if not arguments or str(arguments[0].type) != "Tensor":
        raise RegistryError(f"{op_name} stands in for {name}, whose first argument is no tensor")
    if any(argument.is_write and not argument.is_out for argument in arguments[1:]):
        raise RegistryError(f"{op_name} stands in for {name}, which writes to a later argument")
    return found


@atexit.register
def stop_all() -> None:
    """torch must not call into an interpreter that is shutting down."""
    for report in OPEN[:]:
        stop(report)


def resume_in_child() -> None:
    """A fork has no timer threads."""
    for takeover in RUNNING:
        takeover.resume()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=resume_in_child)

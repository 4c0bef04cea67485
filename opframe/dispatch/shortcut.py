"""A way from a call's arguments straight to its replay, past binding, wrapping and planning.

It is a function written for one way of making the call. For `run("mode", x, axis=1)`:

    def shortcut(args, kwargs):
        if len(args) != 1 or len(kwargs) != 1: return NotImplemented
        ...
        if not (type(v1) is int and v1 == 1 and matches(v0)): return NotImplemented
        at_v0 = address(v0)
        return replay(at_v0)
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..core.generated import Source
from ..core.library import LOW_ADDRESSES
from ..registry.op import Op
from .plan import Plan

MISS = "return NotImplemented"


def make_shortcut(
    op: Op, plan: Plan, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Callable[..., Any] | None:
    """None for a call that is not worth one, or that only binding can be sure of."""
    raw = plan.library.raw_arrays(plan.place) if plan.caller is plan.library else None
    if raw is None or op.model is not None or not op.inputs:
        return None
    source = Source(f"shortcut to {op.name}", "shortcut", ["args", "kwargs"])
    source.scope.update(address=raw.address, replay=plan.replay, copysign=math.copysign)
    source.add(f"if len(args) != {len(args)} or len(kwargs) != {len(kwargs)}: {MISS}")
    names = [*op.schema.names[: len(args)], *kwargs]
    given = {
        name: (f"v{i}", value)
        for i, (name, value) in enumerate(zip(names, (*args, *kwargs.values()), strict=True))
    }
    source.add(f"[{', '.join(f'v{i}' for i in range(len(args)))}] = args")
    for key in kwargs:
        source.add(f"{given[key][0]} = kwargs.get({source.constant(key)}, NotImplemented)")

    # Each array by the variable that holds it, in the order of the replay's parameters.
    arrays: dict[str, Any] = {}
    inputs = []
    for spec in op.inputs:
        variable, value = given.pop(spec.name, ("None", None))
        inputs.append(variable)
        if value is None:
            given[spec.name] = variable, None
        elif not spec.is_list:
            arrays[variable] = value
        elif type(value) in (list, tuple):
            items = {f"{variable}_{i}": item for i, item in enumerate(value)}
            kind = type(value).__name__
            source.add(
                f"if type({variable}) is not {kind} or len({variable}) != {len(value)}: {MISS}"
            )
            source.add(f"[{', '.join(items)}] = {variable}")
            arrays |= items
        else:
            return None

    tests = [same_value(source, name, value) for name, value in given.values() if name != "None"]
    # An array that was given twice must be so again, and is looked at once.
    first: dict[int, str] = {}
    same = {variable: first.setdefault(id(array), variable) for variable, array in arrays.items()}
    tests += [f"{variable} is {other}" for variable, other in same.items() if variable != other]
    distinct = {variable: arrays[variable] for variable in first.values()}
    matches = raw.matcher(list(distinct.values())) if distinct else None
    if matches is None or None in tests:
        return None
    if op.can_be_deterministic:
        source.scope["wants_determinism"] = wants = plan.caller.wants_determinism
        tests.append(f"wants_determinism() is {wants()}")
    source.scope["matches"] = matches
    tests.append(f"matches({', '.join(distinct)})")
    source.add(f"if not ({' and '.join(filter(None, tests))}): {MISS}")
    for variable in distinct:
        source.add(f"at_{variable} = address({variable})")
    source.add(f"if {' or '.join(f'at_{name} < {LOW_ADDRESSES}' for name in distinct)}: {MISS}")
    addresses = ", ".join(f"at_{variable}" for variable in same.values())
    if needs_gradient := raw.gradient_test(list(distinct.values())):
        source.scope.update(needs_gradient=needs_gradient, partial=partial)
        source.scope.update(differentiate=plan.library.differentiate, op=op, attrs=plan.attrs)
        arguments = f"op, [{', '.join(inputs)}], attrs, partial(replay, {addresses})"
        source.add(f"if needs_gradient(): return differentiate({arguments})")
    source.add(f"return replay({addresses})")
    return source.compile()


def same_value(source: Source, variable: str, value: Any) -> str | None:
    """A test that an attribute is as it was; None if that could change inside the same object."""
    if value is None or isinstance(value, (bool, type, np.dtype)):
        return f"{variable} is {source.constant(value)}"
    if type(value) not in (int, float, str):
        return None
    test = f"type({variable}) is {type(value).__name__} and {variable} == {source.constant(value)}"
    if type(value) is float and not value:  # 0.0 equals -0.0.
        test += f" and copysign(1, {variable}) == {math.copysign(1, value)}"
    return test

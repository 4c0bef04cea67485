"""Functions that take one way of making a call past the general steps that it does not need.

Each tests that the arguments are like those it was written for. For `run("mode", x, axis=1)`:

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
from ..core.tensor import Tensor, TensorList
from ..registry.op import Op
from .inputs import MAX_SHORT_LIST
from .plan import Plan

MISS = "return NotImplemented"


class Unsuitable(Exception):
    """The call is not worth a shortcut, or only binding can be sure of it."""


class ShortcutWriter:
    """Writes the tests, which leave each array's address in `at_<its variable>`."""

    def __init__(self, op: Op, plan: Plan, as_written: Any, any_shape: bool) -> None:
        raw = plan.library.raw_arrays(plan.place) if plan.caller is plan.library else None
        if raw is None or op.model is not None or not plan.attrs.shared:
            raise Unsuitable
        self.op, self.plan, self.raw = op, plan, raw
        self.source = Source(f"shortcut to {op.name}", "shortcut", ["args", "kwargs"])
        self.source.scope.update(op=op, attrs=plan.attrs, address=raw.address)
        # The variable of each input, those of each list's items, and the array that each holds.
        self.inputs: list[str] = []
        self.items: dict[str, list[str]] = {}
        self.arrays: dict[str, Any] = {}
        self.any_shape = any_shape
        self.test_arrays(self.unpack(*as_written))

    def unpack(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[str]:
        """Give each argument a variable. Returns the tests of those that are not arrays."""
        source, names = self.source, [*self.op.schema.names[: len(args)], *kwargs]
        if not self.op.schema.name_set.issuperset(kwargs.keys() - {"out"}):  # A legacy name.
            raise Unsuitable
        values = zip(names, (*args, *kwargs.values()), strict=True)
        given = {name: (f"v{i}", value) for i, (name, value) in enumerate(values)}
        source.add(f"if len(args) != {len(args)} or len(kwargs) != {len(kwargs)}: {MISS}")
        source.add(f"[{', '.join(f'v{i}' for i in range(len(args)))}] = args")
        for key in kwargs:
            source.add(f"{given[key][0]} = kwargs.get({source.constant(key)}, NotImplemented)")
        for spec in self.op.inputs:
            if given.get(spec.name, (None, None))[1] is None:
                self.inputs.append("None")
                continue
            name, value = given.pop(spec.name)
            self.inputs.append(name)
            if not spec.is_list:
                self.arrays[name] = value
                continue
            if type(value) not in (list, tuple) or (self.any_shape and len(value) > MAX_SHORT_LIST):
                raise Unsuitable
            kind, count = type(value).__name__, len(value)
            self.items[name] = [f"{name}_{i}" for i in range(count)]
            source.add(f"if type({name}) is not {kind} or len({name}) != {count}: {MISS}")
            source.add(f"[{', '.join(self.items[name])}] = {name}")
            self.arrays |= zip(self.items[name], value, strict=True)
        tests = []
        if given.get("out", (None, None))[1] is not None:  # Only `to_in_place` has one.
            tests.append(f"{given.pop('out')[0]} is {self.inputs[0]}")
        return tests + [same_value(source, name, value) for name, value in given.values()]

    def test_arrays(self, tests: list[str]) -> None:
        source, raw = self.source, self.raw
        # An array that was given twice must be so again, and is looked at once.
        first: dict[int, str] = {}
        same = {name: first.setdefault(id(array), name) for name, array in self.arrays.items()}
        tests += [f"{name} is {other}" for name, other in same.items() if name != other]
        distinct = [self.arrays[name] for name in first.values()]
        matches = raw.matcher(distinct, self.any_shape) if distinct else None
        if matches is None or min(map(raw.address, distinct)) < raw.lowest_address:
            raise Unsuitable
        if self.op.can_be_deterministic:
            source.scope["wants_determinism"] = wants = self.plan.caller.wants_determinism
            tests.append(f"wants_determinism() is {wants()}")
        source.scope["matches"] = matches
        tests.append(f"matches({', '.join(first.values())})")
        source.add(f"if not ({' and '.join(tests)}): {MISS}")
        for name in first.values():
            source.add(f"at_{name} = address({name})")
            if raw.lowest_address:
                source.add(f"if at_{name} < {raw.lowest_address}: {MISS}")
        self.addresses = {name: f"at_{other}" for name, other in same.items()}
        self.needs_gradient = source.scope["needs_gradient"] = raw.gradient_test(distinct)


def to_replay(op: Op, plan: Plan, as_written: Any) -> Callable[..., Any]:
    """A shortcut for arrays of the same shapes, which goes straight to the plan's replay."""
    writer = ShortcutWriter(op, plan, as_written, any_shape=False)
    source, arguments = writer.source, ", ".join(writer.addresses.values())
    source.scope.update(replay=plan.replay, differentiate=plan.library.differentiate)
    if writer.needs_gradient:
        source.scope["partial"] = partial
        bound = f"op, [{', '.join(writer.inputs)}], attrs, partial(replay, {arguments})"
        source.add(f"if needs_gradient(): return differentiate({bound})")
    source.add(f"return replay({arguments})")
    return source.compile()


def to_in_place(op: Op, plan: Plan, as_written: Any) -> Callable[..., Any]:
    """`to_replay` for a call whose `out=` is its first input."""
    writer = ShortcutWriter(op, plan, as_written, any_shape=False)
    source, x, addresses = writer.source, writer.inputs[0], ", ".join(writer.addresses.values())
    source.scope.update(run=plan.in_place.run, view=partial(Tensor, plan.library, plan.place))
    source.scope["shape"], source.scope["dtype"] = plan.metas[0]
    if writer.needs_gradient:
        source.add(f"if needs_gradient(): {MISS}")
    source.add(f"if not run(view(shape, dtype, {x}, at_{x}), {addresses}): {MISS}")
    source.add(f"return {x}")
    return source.compile()


def to_planning(op: Op, plan: Plan, as_written: Any, key: Any, then: Any) -> Callable[..., Any]:
    """A shortcut for arrays of any sizes. It wraps them, and calls `then(op, inputs, key, ...)`."""
    writer = ShortcutWriter(op, plan, as_written, any_shape=True)
    source, (outline, _, place, caller) = writer.source, key
    source.scope.update(Tensor=Tensor, TensorList=TensorList, library=plan.library)
    source.scope.update(then=then, place=plan.place, default=place, caller=caller)
    if writer.needs_gradient:  # The long way gives it a shortcut to its replay.
        source.add(f"if needs_gradient(): {MISS}")
    for name, array in writer.arrays.items():
        dtype, address = plan.library.wrap(array).dtype, writer.addresses[name]
        memory = f"{name}, {address}, {name if writer.raw.are_views else None}"
        source.add(f"if {address} % {dtype.alignment}: {MISS}")
        described = f"tuple({name}.shape), {source.constant(dtype, 'dtype')}"
        source.add(f"{name} = Tensor(library, place, {described}, {memory})")
    parts = []
    for name, kind in zip(writer.inputs, outline[1::2], strict=True):
        shape = name if name == "None" else f"{name}.shape"
        if name in writer.items:
            source.add(f"{name} = TensorList([{', '.join(writer.items[name])}])")
            shape = f"({''.join(f'{item}.shape, ' for item in writer.items[name])})"
        parts += [shape, source.constant(kind, "kind")]
    source.add(f"key = ({', '.join(parts)}), attrs, default, caller")
    source.add(f"return then(op, [{', '.join(writer.inputs)}], key, (args, kwargs))")
    return source.compile()


def same_value(source: Source, variable: str, value: Any) -> str:
    """A test that an attribute is as it was, unless that could change inside the same object."""
    if value is None or isinstance(value, (bool, type, np.dtype)):
        return f"{variable} is {source.constant(value)}"
    if type(value) in (list, tuple):
        tests = [f"type({variable}) is {type(value).__name__} and len({variable}) == {len(value)}"]
        tests += [same_value(source, f"{variable}[{i}]", item) for i, item in enumerate(value)]
        return " and ".join(tests)
    if type(value) not in (int, float, str):
        raise Unsuitable
    test = f"type({variable}) is {type(value).__name__} and {variable} == {source.constant(value)}"
    if type(value) is float and not value:  # 0.0 equals -0.0.
        source.scope["copysign"] = math.copysign
        test += f" and copysign(1, {variable}) == {math.copysign(1, value)}"
    return test

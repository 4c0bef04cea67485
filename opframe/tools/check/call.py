"""One call of an op on NumPy values: what its reference gives, and what a guarded kernel does."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...core.library import wrap
from ...core.memory import overlap
from ...dispatch import executor
from ...dispatch.deferred_errors import deferred_checks
from ...dispatch.inputs import wrap_inputs
from ...dispatch.plan import dispatch_dtype, infer, split
from ...registry.op import Op
from .compare import leaves
from .guard import POISONS, FaultError, guarded
from .layouts import Arena

# An array of up to this many elements is shown with its values.
MAX_SHOWN = 16


def map_arrays(function: Callable[[Any], Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Apply a function to each array among some inputs or outputs."""

    def apply(value: Any) -> Any:
        if isinstance(value, list):
            return [function(item) for item in value]
        return None if value is None else function(value)

    return {name: apply(value) for name, value in values.items()}


def as_arrays(specs: Mapping[str, Any], values: Sequence[Any]) -> dict[str, Any]:
    """Inputs or outputs by name, each a NumPy array, a list of them, or None."""
    named: dict[str, Any] = {}
    for (name, spec), value in zip(specs.items(), values, strict=True):
        if value is not None and spec.list:
            named[name] = list(value) if isinstance(value, (list, tuple)) else [value]
        else:
            named[name] = None if value is None else np.asarray(value)
    return map_arrays(np.asarray, named)


class Call:
    """An op with NumPy inputs and attributes."""

    def __init__(self, op: Op, inputs: dict[str, Any], attrs: dict[str, Any]) -> None:
        self.op = op
        self.inputs = inputs
        self.attrs = attrs

    @classmethod
    def bind(cls, op: Op, arguments: Mapping[str, Any]) -> Call:
        inputs, attrs, _ = op.schema.bind((), dict(arguments))
        return cls(op, as_arrays(op.entry.inputs, inputs), attrs)

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> Call:
        """The call with a function applied to each input array."""
        return Call(self.op, map_arrays(function, self.inputs), self.attrs)

    def metas(self) -> Sequence[Any]:
        inputs = wrap_inputs(self.op, list(self.inputs.values()))[0]
        return infer(self.op, inputs, [self.attrs[name] for name in self.op.attr_names])

    def dtype(self) -> np.dtype:
        """The dtype that picks the kernel."""
        inputs = wrap_inputs(self.op, list(self.inputs.values()))[0]
        return dispatch_dtype(self.op, inputs, self.attrs, self.metas())

    def reference(self) -> dict[str, Any]:
        function: Any = self.op.function("reference")
        with np.errstate(all="ignore"):
            results = function(*map_arrays(np.copy, self.inputs).values(), **self.attrs)
        return as_arrays(self.op.entry.outputs, split(self.op, results, "reference"))

    def run(
        self,
        backend: str,
        layouts: Sequence[str] = ("contiguous",),
        poison: int = POISONS[0],
        out: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """The kernel's outputs. Raises `FaultError` if it wrote anywhere else.

        The arrays take the `layouts` in turn. `out` maps an output's name to what `out=` gets for
        it: the name of an input, or an array to make a poisoned one like.
        """
        out = out or {}
        named = dict(leaves(self.inputs))
        input_count = len(named)
        for name, like in out.items():
            if not isinstance(like, str):
                blank = np.full(like.nbytes, poison, np.uint8)
                named[f"out= for {name}"] = blank.view(like.dtype).reshape(like.shape)
        names = list(named)
        chosen = list(itertools.islice(itertools.cycle(layouts), len(names)))
        chosen[input_count:] = [n.replace("broadcast", "contiguous") for n in chosen[input_count:]]
        arena = Arena(list(named.values()), chosen, backend, poison)
        targets = {
            name: names.index(like if isinstance(like, str) else f"out= for {name}")
            for name, like in out.items()
        }
        try:
            with guarded(poison), deferred_checks():
                results = self.execute(backend, arena.arrays, targets)
        finally:
            if (number := arena.damaged(list(targets.values()))) is not None:
                verb = "wrote outside" if number in targets.values() else "changed its input"
                raise FaultError(f"the kernel {verb} {names[number]}")
        if "view" not in self.op.entry.tags:
            for name, result in leaves(results):
                if name not in targets and overlap(wrap(result), arena.memory):
                    raise FaultError(
                        f"{name} shares an input's memory, but the op has no tag 'view'"
                    )
        return map_arrays(lambda result: wrap(result).numpy(), results)

    def execute(self, backend: str, arrays: list[Any], targets: dict[str, int]) -> dict[str, Any]:
        """Run the op on stand-ins for its inputs. `targets` numbers those that go to `out=`."""
        op, stand_ins = self.op, iter(arrays)
        arguments = map_arrays(lambda _: next(stand_ins), self.inputs) | self.attrs
        if targets:
            out = [arrays[targets[name]] if name in targets else None for name in op.output_names]
            arguments["out"] = tuple(out)
        if not op.inputs:
            arguments["place"] = backend
        # Given the op itself, it leaves an output whole that the caller would get as a tuple.
        results = executor.call(op if op.tuple_if else op.name, (), arguments)
        return dict(zip(op.output_names, split(op, results, "kernel"), strict=True))

    def __str__(self) -> str:
        arguments = [f"{name}={describe(value)}" for name, value in self.inputs.items()]
        arguments += [f"{name}={value!r}" for name, value in self.attrs.items()]
        return f"{self.op.name}({', '.join(arguments)})"


def describe(value: Any) -> str:
    if value is None:
        return "None"
    if isinstance(value, list):
        rest = f", and {len(value) - 3} more" if len(value) > 3 else ""
        return f"[{', '.join(map(describe, value[:3]))}{rest}]"
    values = f" {value.tolist()}" if 0 < value.size <= MAX_SHOWN else ""
    return f"<{value.dtype} {value.shape}{values}>"

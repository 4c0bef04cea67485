"""An op's declaration as a schema of `torch.library`, and its attributes as torch's values."""

import enum
import math
import re
import types
import typing
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...registry.op import Op
from ...registry.table import OPS
from .arrays import TO_TORCH

# An int may be a size, and a compiled function should serve every size.
TYPE_NAMES: dict[Any, str] = {
    bool: "bool", int: "SymInt", float: "float", str: "str", np.dtype: "ScalarType",
}  # fmt: skip


class Signature:
    """Inputs, then attributes, as in `opframe.run`. An op with no inputs ends in `place`."""

    def __init__(self, op: Op) -> None:
        parameters = [
            (tensor_type(spec), name, "None" if spec.optional else None)
            for name, spec in op.entry.inputs.items()
        ]
        # Attributes whose default a schema cannot spell, and for which None therefore stands.
        self.none_means_default: set[str] = set()
        for name, (annotation, field) in op.schema.fields().items():
            kind, default = type_name(name, annotation), None
            if not field.is_required():
                default = literal(field.get_default(call_default_factory=True), kind)
                if default is None and not kind.endswith("?"):
                    kind, default = f"{kind}?", "None"
                    self.none_means_default.add(name)
            parameters.append((kind, name, default))
        if not op.inputs:
            parameters.append(("Device?", "place", "None"))
        # Whether what the dispatcher passes means the same to `opframe.run`.
        self.by_position = bool(op.inputs) and not self.none_means_default
        self.names = [name for _, name, _ in parameters]
        # torch allows no default before a required argument.
        required = max((i for i, p in enumerate(parameters) if p[2] is None), default=-1)
        arguments = ", ".join(
            f"{kind} {name}={default}" if i > required else f"{kind} {name}"
            for i, (kind, name, default) in enumerate(parameters)
        )
        results = ", ".join(map(tensor_type, op.entry.outputs.values()))
        self.text = (
            f"{operator_name(op)}({arguments}) -> {results if op.single_output else f'({results})'}"
        )

    def keywords(self, args: tuple[Any, ...]) -> dict[str, Any]:
        """What the dispatcher passes, by name. It leaves out trailing defaults."""
        return {
            name: value
            for name, value in zip(self.names, args, strict=False)
            if value is not None or name not in self.none_means_default
        }


def operator_name(op: Op) -> str:
    """A built-in whose name a user's op has taken gets one that no op can have."""
    displaced = op.gives_way and OPS.get(op.name) is not op
    return f"_builtin_{op.name}" if displaced else op.name


def tensor_type(spec: Any) -> str:
    return f"Tensor{'[]' if spec.list else ''}{'?' if spec.optional else ''}"


def type_name(name: str, annotation: Any) -> str:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return type_name(name, parts[0])
    if isinstance(annotation, enum.EnumType):
        origin, parts = typing.Literal, tuple(member.value for member in annotation)  # type: ignore[var-annotated]
    if origin is typing.Literal:
        origin, parts = typing.Union, tuple(map(type, parts))
    kinds = {type_name(name, part) for part in parts if part not in (type(None), ...)}
    if len(kinds) == 1 and origin in (typing.Union, types.UnionType):
        return kinds.pop() + ("?" if type(None) in parts else "")
    if kinds == {"SymInt", "float"} and origin in (typing.Union, types.UnionType):
        return "Scalar?" if type(None) in parts else "Scalar"
    if kinds in ({"SymInt", "SymInt[]"}, {"float", "float[]"}):  # A schema has no unions.
        return "Any?" if type(None) in parts else "Any"
    if len(kinds) == 1 and origin in (list, tuple, Sequence):
        return f"{kinds.pop()}[]"
    if annotation not in TYPE_NAMES:
        raise TypeError(f"torch has no type for the attribute {name}, which is {annotation}")
    return TYPE_NAMES[annotation]


def literal(value: Any, kind: str) -> str | None:
    """A default as a schema spells it, if it can do so with no escaping."""
    if value is None:
        return "None"
    if type(value) in (bool, int, float) and math.isfinite(value) and not kind.startswith("Any"):
        return repr(value)
    if type(value) is str and kind.startswith("str") and re.fullmatch(r"[\w .-]*", value, re.ASCII):
        return f'"{value}"'
    if type(value) is list and kind.startswith("SymInt[]"):
        return repr(value)
    return None


def to_torch(value: Any) -> Any:
    """A validated attribute as the dispatcher takes it."""
    if isinstance(value, (list, tuple)):
        return [to_torch(item) for item in value]
    if isinstance(value, enum.Enum):
        return value.value
    return TO_TORCH[value] if isinstance(value, np.dtype) else value

"""`opframe.run` inside `torch.compile`: an operator in the graph, or else a graph break."""

from typing import Any

import torch

from ...core.errors import as_op_error
from ...core.results import result_type
from ...dispatch import executor
from ...dispatch.outputs import as_rows
from ...registry.arguments import Redirect
from ...registry.lookup import find
from . import fake, operators
from .internals import TORCH

CONSTANTS = (bool, int, float, str, torch.dtype, torch.SymInt, torch.SymFloat)


def run(entry: Any, op: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    never_compile(entry)
    kinds = tuple([kind_of(value) for value in (*args, *kwargs.values())])
    if fits_graph(op, kinds, tuple(kwargs)):
        return run_in_graph(op, *args, **kwargs)
    return run_outside_graph(op, *args, **kwargs)


def kind_of(value: Any) -> str | None:
    if isinstance(value, (list, tuple)):
        kinds = {kind_of(item) for item in value}
        return "tensor" if kinds == {"tensor"} else "list" if kinds <= {"constant"} else "other"
    if isinstance(value, torch.Tensor):
        return "tensor"
    return None if value is None else "constant" if isinstance(value, CONSTANTS) else "other"


@torch.compiler.assume_constant_result
def fits_graph(name: str, kinds: tuple[str | None, ...], keywords: tuple[str, ...]) -> bool:
    """Whether a call is an operator's: tensors for inputs, constants for attributes, no `out=`."""
    count = len(kinds) - len(keywords)
    try:
        op = find(name)
        given, out = by_name(op, kinds[:count], dict(zip(keywords, kinds[count:], strict=True)))
    except (LookupError, TypeError):
        return False  # The real call says what is wrong.
    if out is not None or op.name not in operators.OPERATORS:
        return False
    for key, attr in op.entry.attrs.items():
        if attr.if_array is not None and given.get(key) in ("tensor", "list"):
            return fits_graph(attr.if_array, tuple(given.values()), tuple(given))
    inputs = {given.pop(key, None) for key in op.entry.inputs}
    return inputs - {None} == {"tensor"} and not {"tensor", "other"} & set(given.values())


def by_name(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    named, out = op.schema.translate(kwargs)
    given = dict(zip(op.schema.names, args, strict=False)) | named
    if len(given) != len(args) + len(named):
        raise TypeError("too many arguments")
    return given, out


@torch.compiler.allow_in_graph
def run_in_graph(name: str, /, *args: Any, **kwargs: Any) -> Any:
    op = executor.find_for_call(name, args)
    try:
        arrays, attrs = fake.bind(op, by_name(op, args, kwargs)[0])
        result = operators.call(op, arrays, attrs)
        return as_rows(result) if op.tuple_if and attrs[op.tuple_if] else result
    except Redirect as redirect:
        return run_in_graph(executor.redirected(op, redirect), **redirect.arguments)
    except Exception as error:
        raise as_op_error(op.name, error) from error.__cause__


@torch.compiler.allow_in_graph
def named(op: str, outputs: tuple[str, ...], *values: Any) -> Any:
    return result_type(op, tuple(outputs))(*values)


@torch.compiler.disable
def run_outside_graph(op: str, /, *args: Any, **kwargs: Any) -> Any:
    return executor.call(op, args, kwargs)


@torch.compiler.assume_constant_result
def never_compile(entry: Any) -> None:
    """Called from code that it did not compile, torch would compile `entry` once for each op."""
    TORCH.never_compile(entry)

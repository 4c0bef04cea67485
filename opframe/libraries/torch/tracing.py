"""`opframe.run` inside `torch.compile`: an operator in the graph, or else a graph break."""

from typing import Any

import torch
from torch._dynamo.eval_frame import set_code_exec_strategy
from torch._dynamo.types import FrameAction, FrameExecStrategy

from ... import executor, registry
from ...errors import Redirect, blame
from . import fake, operators

CONSTANTS = (type(None), bool, int, float, str, torch.dtype, torch.SymInt, torch.SymFloat)


def run(op: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    values = [*args, *kwargs.values()]
    items = [item for v in values for item in (v if isinstance(v, (list, tuple)) else (v,))]
    plain = all([isinstance(item, (torch.Tensor, *CONSTANTS)) for item in items])
    is_tensor = tuple([holds_tensors(value) for value in values])
    if plain and fits_graph(op, len(args), tuple(kwargs), is_tensor):
        return run_in_graph(op, *args, **kwargs)
    return run_outside_graph(op, *args, **kwargs)


def holds_tensors(value: Any) -> bool | None:
    if isinstance(value, (list, tuple)):
        return all([isinstance(item, torch.Tensor) for item in value]) and len(value) > 0
    return None if value is None else isinstance(value, torch.Tensor)


@torch.compiler.assume_constant_result
def fits_graph(
    name: str, count: int, keywords: tuple[str, ...], is_tensor: tuple[Any, ...]
) -> bool:
    """Whether a call is one of an operator, with tensors for its inputs and for nothing else."""
    try:
        op = registry.find(name)
        named = dict(zip(keywords, is_tensor[count:], strict=True))
        given, out = by_name(op, is_tensor[:count], named)
    except (LookupError, TypeError):
        return False  # The real call says what is wrong.
    for key, tensor in given.items():
        attr = op.entry.attrs.get(key)
        if tensor and attr is not None and attr.if_array is not None:
            return fits_graph(attr.if_array, 0, tuple(given), tuple(given.values()))
    return (
        op.name in operators.OPERATORS
        and out is None
        and any(given.values())
        and all(tensor in (None, key in op.entry.inputs) for key, tensor in given.items())
    )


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
        return operators.call(op, *fake.bind(op, by_name(op, args, kwargs)[0]))
    except Redirect as redirect:
        return run_in_graph(redirect.op_name, **redirect.arguments)
    except Exception as error:
        raise blame(op.name, error) from error.__cause__


@torch.compiler.disable
def run_outside_graph(op: str, /, *args: Any, **kwargs: Any) -> Any:
    return executor.run(op, *args, **kwargs)


# After a graph break Python calls `opframe.run` itself, and torch would try to compile its frames.
set_code_exec_strategy(executor.run.__code__, FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP))

"""`opframe.run` under `torch.fx.symbolic_trace`, whose proxies have no shapes or dtypes."""

from typing import Any

import torch

from ...core.errors import as_op_error
from ...dispatch.executor import find_for_call
from ...dispatch.namespace import converted, leaves
from ...registry.arguments import Redirect
from . import fake, operators
from .tracing import by_name


def proxies(value: Any) -> list[Any]:
    return [item for item in leaves(value) if isinstance(item, torch.fx.Proxy)]


def record(run: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Add the op's operator to the graph or, if only values can tell what the call means, `run`."""
    op = find_for_call(name, args)
    try:
        given, out = by_name(op, args, kwargs)
        attributes = [value for key, value in given.items() if key not in op.entry.inputs]
        if out is None and not proxies(attributes) and not given.get(op.tuple_if or ""):
            arrays, attrs = fake.bind(op, given)
            inputs = converted(op, operators.as_tensor, arrays)
            return named(op, operators.invoke(op, inputs, attrs))
    except Redirect:
        pass
    except Exception as error:
        raise as_op_error(op.name, error) from error.__cause__
    tracer = proxies([args, list(kwargs.values())])[0].tracer
    return named(op, tracer.create_proxy("call_function", run, (name, *args), kwargs))


def named(op: Any, proxy: Any) -> Any:
    return proxy if op.single_output else op.named(proxy[i] for i in range(len(op.output_names)))

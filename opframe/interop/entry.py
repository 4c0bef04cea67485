"""`opframe.run`, which steps aside for torch's and Paddle's compilers: they cannot follow it."""

import sys
from typing import Any

from ..core.first_use import imported
from ..core.results import result_type
from ..dispatch.executor import call


def run(op: str, /, *args: Any, **kwargs: Any) -> Any:
    """Run an op on its inputs, then its attributes, each by position or by name.

    The result is the same kind of array as the first input, on its device; an op with several
    outputs gives a named tuple. `out=` takes an array to write the result to, or a tuple of them.
    """
    if getattr(sys.modules.get("torch.compiler"), "is_dynamo_compiling", bool)():
        from .torch import tracing

        return tracing.run(run, op, args, kwargs)
    if "paddle.jit.sot.psdb" in sys.modules:  # Paddle's tracer then leaves the call to Python.
        sys.modules["paddle.jit.sot.psdb"].fallback(recursive=True)
    return call_or_record(op, args, kwargs)


def call_or_record(op: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Paddle's tracer gives up on a function that has a `try` before it sees the request above."""
    try:
        return call(op, args, kwargs)
    except Exception:  # Looking for `torch.fx`'s proxies beforehand would slow every call.
        if not holds_proxy((args, tuple(kwargs.values()))):
            raise
    return imported("opframe.interop.torch.symbolic").record(run, op, args, kwargs)


def holds_proxy(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return "torch.fx" in sys.modules and any(map(holds_proxy, value))
    return isinstance(value, getattr(sys.modules.get("torch.fx"), "Proxy", ()))


def without_absent(op: str, outputs: tuple[str, ...], values: Any) -> Any:
    """The outputs that a call has. Under `torch.fx`, only the running graph can tell them."""
    if hasattr(values[0], "tracer"):
        arguments = op, outputs, tuple(values)
        return values[0].tracer.create_proxy("call_function", without_absent, arguments, {})
    present = [value for value in values if value is not None]
    if len(present) == 1:
        return present[0]
    fields = [outputs[i] for i, value in enumerate(values) if value is not None]
    return named(op, tuple(fields), present)


def named(op: str, outputs: tuple[str, ...], values: list[Any]) -> Any:
    """Some of an op's outputs as a named tuple, in a way that torch's compiler can follow."""
    if getattr(sys.modules.get("torch.compiler"), "is_dynamo_compiling", bool)():
        from .torch import tracing

        return tracing.named(op, outputs, *values)
    return result_type(op, outputs)(*values)


class NotRewritten:
    """The mark that keeps `paddle.jit.to_static` from rewriting a function's source."""

    def need_transform(self, mode: Any) -> bool:
        return mode.name != "AST"

    def need_capture_control_flow(self) -> bool:
        return False


vars(run)["___jit_transform_options___"] = NotRewritten()

"""`opframe.run`, which steps aside for torch's and Paddle's compilers: they cannot follow it."""

import sys
from typing import Any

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
    return call(op, args, kwargs)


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

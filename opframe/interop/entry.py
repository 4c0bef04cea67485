"""`opframe.run`, which steps aside for `torch.compile`: that cannot follow the executor."""

import sys
from typing import Any

from ..dispatch.executor import call


def run(op: str, /, *args: Any, **kwargs: Any) -> Any:
    """Run an op on its inputs, then its attributes, each by position or by name.

    The result is the same kind of array as the first input, on its device; an op with several
    outputs gives a tuple. `out=` takes an array to write the result to, or a tuple of them.
    """
    if getattr(sys.modules.get("torch.compiler"), "is_dynamo_compiling", bool)():
        from .torch import tracing

        return tracing.run(run, op, args, kwargs)
    return call(op, args, kwargs)

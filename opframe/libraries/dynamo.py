"""What `torch.compile` traces in place of `opframe.run`, whose own code it cannot follow.

It stands apart from the torch package because it must be in place before torch is first seen.
"""

from collections.abc import Callable
from typing import Any


def traced_run(op: str, /, *args: Any, **kwargs: Any) -> Any:
    from opframe.libraries.torch import tracing

    return tracing.run(op, args, kwargs)


def redirect(run: Callable[..., Any]) -> None:
    run._torchdynamo_inline = traced_run  # type: ignore[attr-defined]

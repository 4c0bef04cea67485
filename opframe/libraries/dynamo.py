"""How `opframe.run` steps aside for `torch.compile`, which cannot follow its code.

It stands apart from the torch package because it must be in place before torch is first seen.
"""

from typing import Any


def is_compiling() -> bool:
    """Like `torch.compiler.is_dynamo_compiling`, but with no need to import torch."""
    return False


def when_traced() -> bool:
    return True


is_compiling._torchdynamo_inline = when_traced  # type: ignore[attr-defined]


def traced_run(op: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    from opframe.libraries.torch import tracing

    return tracing.run(op, args, kwargs)

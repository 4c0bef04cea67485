"""How an op stands in for an operator of torch's. Declaring that imports no torch."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..core.errors import RegistryError

# An op's folder lists them as `STAND_INS` in this file; `define_op` takes them by this name.
PART = "torch_stand_ins"
OPERATOR_NAME = re.compile(r"\w+::\w+(\.\w+)?")


@dataclass(frozen=True)
class StandIn:
    """What `opframe.torch.accelerate` runs in place of some of torch's operators.

    `operators` are names such as "aten::topk" and "aten::topk.values". `function` gets the op, as
    a function, and then every argument of the operator's schema but those of `out=`, by position.
    It returns the operator's results, or raises `NotImplementedError(reason)` to leave the call to
    torch. `saving` gets the same but for the op, and estimates the µs that taking the call would
    save. The call is left unless that is above 0. With no `saving`, every call is taken.
    """

    operators: str | Sequence[str]
    function: Callable[..., Any]
    saving: Callable[..., float] | None = None

    def __post_init__(self) -> None:
        given = self.operators
        names = tuple(given) if isinstance(given, (list, tuple)) else (given,)
        if not names or not all(isinstance(n, str) and OPERATOR_NAME.fullmatch(n) for n in names):
            raise RegistryError(
                f"StandIn: operators must be names such as 'aten::topk' or 'aten::median.dim', "
                f"got {given!r}"
            )
        if not callable(self.function):
            raise RegistryError(f"StandIn: function must be a function, got {self.function!r}")
        if self.saving is not None and not callable(self.saving):
            raise RegistryError(f"StandIn: saving must be a function or None, got {self.saving!r}")
        object.__setattr__(self, "operators", names)


def checked(declared: Any, where: str) -> list[StandIn]:
    items: list[Any] = list(declared) if isinstance(declared, Iterable) else [None]
    if not all(isinstance(item, StandIn) for item in items):
        raise RegistryError(f"{where} must be a list of opframe.StandIn, got {declared!r}")
    return items


def of(op: Any) -> list[StandIn]:
    """An op's stand-ins. Those of a folder are the op's that it is named after."""
    if op.folder is None:
        return op.functions.get(PART, [])
    module = op.folder.module(PART) if op.folder.path.name == op.name else None
    if module is None:
        return []
    return checked(getattr(module, "STAND_INS", None), f"{op.name}: STAND_INS in {module.__file__}")

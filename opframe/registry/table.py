"""The table of ops, by name."""

from collections.abc import Callable, Sequence

from ..core.errors import RegistryError
from ..core.first_use import setting_up
from .op import Op

OPS: dict[str, Op] = {}
# opframe's own ops, whether or not a user's have taken their names in `OPS`.
BUILTIN: dict[str, Op] = {}
# Each is called with every op that is added, for as long as it stays in the list.
LISTENERS: list[Callable[[Op], None]] = []


def add(ops: Sequence[Op], override: bool) -> None:
    """Add all of `ops` or, if a name is taken, none."""
    with setting_up():
        for op in ops:
            if op.name in OPS and not (override or OPS[op.name].gives_way):
                raise RegistryError(
                    f"{op.name} is declared twice, at {OPS[op.name].origin} and at {op.origin}; "
                    "override=True replaces it"
                )
        for op in ops:  # A call by an op's legacy name must go on reaching it, too.
            if (other := OPS.get(op.entry.legacy or "")) and other.gives_way and not op.gives_way:
                del OPS[other.name]
        OPS.update((op.name, op) for op in ops)
        for listener in LISTENERS:
            for op in ops:
                listener(op)


def forget_plans() -> None:
    for op in {*OPS.values(), *BUILTIN.values()}:
        op.forget_plans()

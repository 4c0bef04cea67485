"""What binding a call's arguments gives. It stands apart from the schema, which needs pydantic."""

from collections.abc import Sequence
from typing import Any


class Attributes(dict[str, Any]):
    """A call's validated attributes, in the op's order. They must not be changed.

    If `shared`, later calls with the same values get this same object, by which they find a plan.
    """

    __slots__ = ("in_order", "shared")
    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, names: Sequence[str], values: Sequence[Any], shared: bool) -> None:
        super().__init__(zip(names, values, strict=False))
        self.in_order = tuple(self.values())
        self.shared = shared


class Redirect(Exception):
    """An attribute was given an array, so the call belongs to the op that its `if_array` names."""

    def __init__(self, op_name: str, attribute: str, arguments: dict[str, Any]) -> None:
        self.op_name = op_name
        self.attribute = attribute
        self.arguments = arguments

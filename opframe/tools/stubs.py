"""Writes `ops.pyi`, from which editors complete `opframe.ops`: `python -m opframe.tools.stubs`."""

import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path

from ..interop.paddle.functions import docstring, signature
from ..registry.loader import load_builtin_ops
from ..registry.op import Op
from ..registry.table import BUILTIN

STUB = Path(__file__).parents[1] / "ops.pyi"
HEAD = """\
# Generated from registry.yaml by `python -m opframe.tools.stubs`.

from collections.abc import Callable, Sequence
from typing import Any

# Ops that are added while a program runs.
def __getattr__(name: str) -> Callable[..., Any]: ...
"""
COLUMNS = 100


def annotation(op: Op, parameter: inspect.Parameter) -> str:
    """Arrays are `Any`, and so are attributes that may be given as an array or a dtype."""
    given_input, attr = op.entry.inputs.get(parameter.name), op.entry.attrs.get(parameter.name)
    if given_input and given_input.list:
        return "Sequence[Any] | Any"
    if parameter.annotation is parameter.empty or (
        attr and (attr.if_array or "dtype" in attr.type)
    ):
        return "Any"
    return inspect.formatannotation(parameter.annotation).replace("list[", "Sequence[")


def lines_of(op: Op) -> Iterator[str]:
    yield f"def {op.name}("
    by_name = has_default = False
    for parameter in signature(op).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and not by_name:
            by_name = True
            yield "    *,"
        default = " = ..." if has_default and not by_name else ""  # Python's syntax needs one.
        if parameter.default is not parameter.empty:
            plain = parameter.default is None or isinstance(parameter.default, (int, float, str))
            default, has_default = f" = {parameter.default!r}" if plain else " = ...", True
        yield f"    {parameter.name}: {annotation(op, parameter)}{default},".replace("'", '"')
    yield ") -> Any:"
    text = docstring(op).replace("\\", "\\\\").replace('"""', r"\"\"\"")
    for line in f'"""{text}\n"""'.splitlines():
        hanging = " " * (12 if line.startswith(" ") else 4)
        yield textwrap.fill(line, COLUMNS, initial_indent="    ", subsequent_indent=hanging)


def stub(ops: list[Op]) -> str:
    functions = ("\n".join(lines_of(op)) + "\n" for op in sorted(ops, key=lambda op: op.name))
    return HEAD + "\n".join(functions)


if __name__ == "__main__":
    load_builtin_ops()
    STUB.write_text(stub(list(BUILTIN.values())), encoding="utf-8")

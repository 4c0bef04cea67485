"""Translate one of Paddle's attributes, a C++ type and default, into ours."""

import re
import reprlib
from typing import Any

from . import cpp_value
from .errors import PortError
from .signature import Argument

TYPES = {
    "bool": "bool",
    "float": "float",
    "double": "float",
    "str": "str",
    "string": "str",
    "DataType": "dtype",
    "DataLayout": "str",
    "IntArray": "list[int]",
    "ScalarArray": "list[int]",
}
INTEGER = re.compile(r"u?int(8|16|32|64)(_t)?|int|long|size_t")
PYTHON_TYPES = {"bool": bool, "int": int, "float": float, "str": str, "dtype": str}
# A Scalar holds an integer exactly, even where Paddle says that it is a float.
NUMBER = "int | float"
# These say where an op runs. Here the arrays do.
PLACE_TYPES = ("Place", "Backend")


def translate(argument: Argument, scalar_type: object = None) -> dict[str, Any]:
    """The attribute's fields. `scalar_type` is what op_compat.yaml says a bare Scalar holds."""
    try:
        if argument.default is None:
            return {"type": our_type(argument.type, scalar_type)}
        value = cpp_value.parse(argument.default)
        kind = our_type(argument.type, "bool" if isinstance(value, bool) else scalar_type)
        if value is None and kind == "dtype":
            return {"type": kind, "default": None, "nullable": True}
        return {"type": kind, "default": convert(value, kind)}
    except PortError as error:
        raise PortError(f"attribute {argument.name}: {error}") from None


def our_type(cpp_type: str, scalar_type: object) -> str:
    name = re.sub(r"\w+::", "", cpp_type)
    if match := re.fullmatch(r"(.*)\[\]|vector<(.*)>", name):
        item = our_type(match[1] or match[2] or "", scalar_type)
        return f"list[{'float' if item == NUMBER else item}]"
    name, _, inner = name.removesuffix(")").partition("(")
    if name == "Scalar":
        held = inner or str(scalar_type)
        return "int" if INTEGER.fullmatch(held) else "bool" if held == "bool" else NUMBER
    if INTEGER.fullmatch(name):
        return "int"
    if name not in TYPES:
        raise PortError(f"unsupported type {reprlib.repr(cpp_type)}")
    return TYPES[name]


def convert(value: cpp_value.Value, kind: str) -> Any:
    """`value` as C++ would convert it to `kind`, as long as nothing is lost."""
    if kind.startswith("list["):
        items = value if isinstance(value, list) else [value]
        return [convert(item, kind[len("list[") : -1]) for item in items]
    if kind == NUMBER:
        return convert(value, "int" if type(value) is int else "float")
    wanted = PYTHON_TYPES[kind]
    if value == [] and kind != "dtype":  # `{}` is any type's zero
        return wanted()
    if isinstance(value, str) and wanted is str:
        return value
    if isinstance(value, int | float) and wanted is float:
        return float(value)
    if isinstance(value, int | float) and wanted is not str and value % 1 == 0:
        return wanted(value)
    raise PortError(f"the default {reprlib.repr(value)} is not of type {kind}")

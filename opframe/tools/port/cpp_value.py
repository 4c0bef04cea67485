"""The value of a C++ default argument, such as `1.0f/3`, `{1, 1}` or `DataType::INT64`.

The text is parsed, never run. Integers follow C++: division truncates, a leading 0 means octal,
and a result past 64 bits is an error.
"""

import math
import operator
import re
import reprlib
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from .errors import PortError

Value = bool | int | float | str | None | list["Value"]

# Real defaults nest two deep; the limit keeps the parser far from Python's own.
MAX_NESTING = 32
FLOAT32_MAX = (2 - 2.0**-23) * 2.0**127

STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
TOKEN = re.compile(
    rf"""\s*(?:
        (?P<float>(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)[fFlL]?
      | (?P<int>0[xX][0-9a-fA-F]{{1,16}}|0[0-7]{{0,22}}|[1-9][0-9]{{0,19}})[uUlL]{{0,3}}
      | (?P<string>{STRING})
      | (?P<name>[A-Za-z_]\w*(?:::\w+)*(?:<\w+>::\w+)?)(?:\(\))?
      | (?P<mark><<|>>|[-+*/%|&(){{}}\[\],])
    )""",
    re.VERBOSE | re.ASCII | re.DOTALL,
)
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'"}
CONSTANTS: dict[str, Value] = {
    "true": True,
    "false": False,
    "True": True,
    "False": False,
    "INT_MAX": 2**31 - 1,
    "INT_MIN": -(2**31),
    "INT32_MAX": 2**31 - 1,
    "INT32_MIN": -(2**31),
    "INT64_MAX": 2**63 - 1,
    "INT64_MIN": -(2**63),
    "FLT_MAX": FLOAT32_MAX,
    "FLT_MIN": 2.0**-126,
    "DBL_MAX": sys.float_info.max,
    "INFINITY": math.inf,
    "numeric_limits<int>::max": 2**31 - 1,
    "numeric_limits<int>::min": -(2**31),
    "numeric_limits<int64_t>::max": 2**63 - 1,
    "numeric_limits<int64_t>::min": -(2**63),
    "numeric_limits<float>::max": FLOAT32_MAX,
    "numeric_limits<float>::lowest": -FLOAT32_MAX,
    "numeric_limits<float>::infinity": math.inf,
    "numeric_limits<double>::max": sys.float_info.max,
    "numeric_limits<double>::infinity": math.inf,
    "DataType::UNDEFINED": None,
}


def divide(a: Any, b: Any) -> float:
    if isinstance(a, float) or isinstance(b, float):
        return a / b
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def remainder(a: Any, b: Any) -> float:
    return operator.index(a) - operator.index(b) * divide(a, b)


def shift_left(a: Any, b: Any) -> int:
    return a << min(b, 65)  # enough to overflow, without building a huge number


# Binary operators, from the loosest to the tightest.
PRECEDENCE: tuple[dict[str, Callable[[Any, Any], Any]], ...] = (
    {"|": operator.or_},
    {"&": operator.and_},
    {"<<": shift_left, ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": divide, "%": remainder},
)


def parse(text: str) -> Value:
    """The value of a constant expression. A dtype or a layout is given as its name."""
    parser = Parser(text)
    value = parser.expression(depth=0)
    if parser.tokens:
        parser.fail(f"unexpected {parser.tokens[-1][1]!r}")
    return value


class Parser:
    """Recursive descent over (kind, text) tokens, which are kept with the next one last."""

    def __init__(self, text: str) -> None:
        self.text = text = text.strip()
        self.tokens: list[tuple[str, str]] = []
        position = 0
        while position < len(text):
            match = TOKEN.match(text, position)
            if not match or not match.lastgroup:
                self.fail(f"unexpected {text[position:].lstrip()[0]!r}")
            self.tokens.append((match.lastgroup, match[match.lastgroup]))
            position = match.end()
        self.tokens.reverse()

    def fail(self, reason: str) -> NoReturn:
        raise PortError(f"unsupported default {reprlib.repr(self.text)}: {reason}")

    def take(self, *marks: str) -> str | None:
        if self.tokens and self.tokens[-1][1] in marks:
            return self.tokens.pop()[1]
        return None

    def expression(self, depth: int, level: int = 0) -> Value:
        if level == len(PRECEDENCE):
            return self.operand(depth)
        value = self.expression(depth, level + 1)
        while mark := self.take(*PRECEDENCE[level]):
            right = self.expression(depth, level + 1)
            value = self.apply(mark, PRECEDENCE[level][mark], value, right)
        return value

    def apply(self, mark: str, function: Callable[..., Any], *operands: Value) -> Value:
        if not all(isinstance(operand, int | float) for operand in operands):
            self.fail(f"{mark} needs numbers")
        try:
            result = function(*operands)
        except (ArithmeticError, TypeError, ValueError):
            self.fail(f"{mark} is not defined for {' and '.join(map(str, operands))}")
        if isinstance(result, int) and not -(2**63) <= result < 2**64:
            self.fail(f"{mark} overflows 64 bits")
        return result

    def operand(self, depth: int) -> Value:
        if depth > MAX_NESTING:
            self.fail(f"nested more than {MAX_NESTING} deep")
        if sign := self.take("-", "+"):
            function = operator.neg if sign == "-" else operator.pos
            return self.apply(sign, function, self.operand(depth + 1))
        if self.take("("):
            value = self.expression(depth + 1)
            self.close(")")
            return value
        if opening := self.take("{", "["):
            return self.items("}" if opening == "{" else "]", depth + 1)
        if not self.tokens:
            self.fail("it ends too early")
        return self.literal(*self.tokens.pop())

    def close(self, mark: str) -> None:
        if not self.take(mark):
            self.fail(f"expected {mark!r}")

    def items(self, closing: str, depth: int) -> list[Value]:
        values = []
        while not self.take(closing):
            values.append(self.expression(depth))
            if not self.take(","):
                self.close(closing)
                break
        return values

    def literal(self, kind: str, text: str) -> Value:
        if kind == "float":
            return float(text)
        if kind == "int":
            return int(text, 16 if text[:2].lower() == "0x" else 8 if text[0] == "0" else 10)
        if kind == "string":
            return re.sub(r"\\(.)", self.unescape, text[1:-1], flags=re.DOTALL)
        if kind == "name":
            return self.constant(text)
        self.fail(f"unexpected {text!r}")

    def unescape(self, match: re.Match[str]) -> str:
        if match[1] not in ESCAPES:
            self.fail(f"unknown escape {match[0]!r}")
        return ESCAPES[match[1]]

    def constant(self, text: str) -> Value:
        name = re.sub(r"^(?:(?:std|phi|paddle|common|experimental)::)+", "", text)
        if name in CONSTANTS:
            return CONSTANTS[name]
        scope, _, member = name.partition("::")
        if scope == "DataType":
            return member.lower()
        if scope == "DataLayout":
            return member.removeprefix("k")
        self.fail(f"unknown name {reprlib.repr(text)}")

"""The signatures that Paddle keeps inside strings: `args`, `output` and `forward`."""

import re
import reprlib
from dataclasses import dataclass

from .cpp_value import STRING
from .errors import PortError

# Ten times the longest real signature, and short enough that no pattern here can be slow.
MAX_LENGTH = 20_000

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
PIECE = re.compile(rf"{STRING}|.", re.DOTALL)
ARGUMENT = re.compile(
    r"(?:const\s++)?+(?P<type>[\w:]++(?:\s*+\(\s*+[\w:]++\s*+\)|<[\w:]++>)?+(?:\s*+\[\s*+\])?+)"
    rf"[\s&]*+(?P<name>{NAME})\s*+(?:=(?P<default>.*))?",
    re.DOTALL,
)
# The braces hold a C++ expression for the length of a list, which meta.py gives instead.
OUTPUT = re.compile(
    rf"(?P<type>\w++(?:\s*+\[\s*+\])?+)\s*+(?:\(\s*+(?P<name>{NAME})(?:@\w+)?\s*+\))?\s*+(?:{{.*}})?",
    re.DOTALL,
)
FORWARD = re.compile(r"[^(]*+(?P<args>\(.*\))\s*+->(?P<outputs>.*)", re.DOTALL)
CLOSING = {"(": ")", "[": "]", "{": "}"}


@dataclass(frozen=True)
class Argument:
    """An input, an attribute or an output. The type has no spaces; the default is C++ text."""

    type: str
    name: str
    default: str | None = None

    @property
    def is_tensor(self) -> bool:
        return self.type in ("Tensor", "Tensor[]")


def parse_arguments(text: object) -> list[Argument]:
    """Parse `(Tensor x, int[] axis = {0, 1})`."""
    text = checked_text(text, "args")
    if not (text.startswith("(") and text.endswith(")")):
        raise PortError(f"args must be in parentheses, got {reprlib.repr(text)}")
    arguments = []
    for piece in split_commas(text[1:-1]):
        match = ARGUMENT.fullmatch(piece)
        if not match:
            raise PortError(f"cannot read {reprlib.repr(piece)} as `type name = default`")
        default = match["default"] and match["default"].strip()
        arguments.append(Argument("".join(match["type"].split()), match["name"], default))
    return arguments


def parse_outputs(text: object) -> list[Argument]:
    """Parse `Tensor(out), Tensor[](rest){x.size()}`. An output with no name is `out`."""
    outputs = []
    for piece in split_commas(checked_text(text, "output")):
        match = OUTPUT.fullmatch(piece)
        if not match:
            raise PortError(f"cannot read the output {reprlib.repr(piece)} as `Tensor(name)`")
        output = Argument("".join(match["type"].split()), match["name"] or "out")
        if not output.is_tensor:
            raise PortError(f"unsupported output type {output.type!r}; it must be a Tensor")
        outputs.append(output)
    return outputs


def parse_forward(text: object) -> tuple[list[Argument], list[Argument]]:
    """Parse `abs (Tensor x) -> Tensor(out)` into arguments and outputs."""
    match = FORWARD.fullmatch(checked_text(text, "forward"))
    if not match:
        raise PortError(f"cannot read forward {reprlib.repr(text)} as `op(args) -> outputs`")
    return parse_arguments(match["args"]), parse_outputs(match["outputs"])


def checked_text(text: object, key: str) -> str:
    if not isinstance(text, str):
        raise PortError(f"{key} must be text, got {reprlib.repr(text)}")
    if len(text) > MAX_LENGTH:
        raise PortError(f"{key} has {len(text)} characters; at most {MAX_LENGTH} are supported")
    return text.strip()


def split_commas(text: str) -> list[str]:
    """Split at the commas that are outside all brackets and strings."""
    pieces, start = [], 0
    expected: list[str] = []
    for match in PIECE.finditer(text):
        piece = match[0]
        if piece in CLOSING:
            expected.append(CLOSING[piece])
        elif piece in ("'", '"'):
            raise PortError(f"a string is not closed in {reprlib.repr(text)}")
        elif piece in CLOSING.values() and (not expected or expected.pop() != piece):
            raise PortError(f"unexpected {piece!r} in {reprlib.repr(text)}")
        elif piece == "," and not expected:
            pieces.append(text[start : match.start()].strip())
            start = match.end()
    if expected:
        raise PortError(f"{expected[-1]!r} is missing in {reprlib.repr(text)}")
    last = text[start:].strip()
    return [*pieces, last] if last else pieces

"""Reads YAML that people typed, without PyYAML's silent surprises and within bounds."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from ..core.errors import RegistryError

MAX_BYTES = 16 << 20
# Paddle's largest declaration file is 6 levels deep and has about 20,000 values.
MAX_DEPTH = 32
MAX_VALUES = 250_000

TAG = "tag:yaml.org,2002:"
FLOAT = re.compile(r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)")
# YAML 1.1 reads 010 as 8, 1:30 as 90, and 2026-01-02 as a date.
TEXT = re.compile(r"[-+]?0[\d_]+|[-+]?\d.*:.*|\d{4}-.*|=")


class Loader(yaml.CSafeLoader):
    """Reads `1e-5` and `-.5` as numbers, and as text what only YAML 1.1 has a meaning for."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        if kind is yaml.ScalarNode and implicit[0]:
            if FLOAT.fullmatch(value):
                return TAG + "float"
            if TEXT.fullmatch(value):
                return TAG + "str"
        return super().resolve(kind, value, implicit)


class UniqueKeyLoader(Loader):
    """Refuses a repeated key, where PyYAML keeps the last. A key such as `on` is a name."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in lines:
                    raise refuse(key, f"key {key.value!r} is already on line {lines[key.value]}")
                lines[key.value] = key.start_mark.line + 1
                if key.tag == TAG + "bool":
                    key.tag = TAG + "str"
        return super().construct_mapping(node, deep)


def refuse(where: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=where.start_mark)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise RegistryError(f"{path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise RegistryError(f"{path}: the file is over the limit of {MAX_BYTES >> 20} MiB")
    return content


def read(path: Path, unique_keys: bool = True) -> Any:
    """A file's content as plain data."""
    return parse(read_bytes(path), str(path), unique_keys)


def parse(content: bytes, name: str, unique_keys: bool = True) -> Any:
    """YAML as plain data. Errors start with `name`, the line and the column."""
    try:
        check_size(content)
        return yaml.load(content, UniqueKeyLoader if unique_keys else Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line, column = (mark.line, mark.column) if mark else (0, 0)
        problem = " ".join(filter(None, (error.problem, error.context)))
        text = b"".join(content.splitlines()[line : line + 1])
        if b"\t" in text:
            problem += "; the line has a tab, and YAML is indented with spaces only"
        elif b" list[" in text:
            problem += '; inside {}, a type such as "list[int]" needs quotes'
        raise RegistryError(f"{name}:{line + 1}:{column + 1}: {problem}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position)
        raise RegistryError(f"{name}:{line + 1}: {error.reason}; save it as UTF-8 text") from None
    except (ValueError, LookupError, AttributeError) as error:  # From a scalar such as `!!int x`.
        raise RegistryError(f"{name}: a value cannot be read: {error}") from None


def check_size(content: bytes) -> None:
    """Refuse deep nesting and runaway aliases, before anything is built from them."""
    values = 0
    # Per open collection: its anchor, the values before it, and the deepest level reached in it.
    stack: list[list[Any]] = [[None, 0, 0]]
    anchors: dict[str | None, tuple[int, int]] = {}  # -> its values and its height
    for event in yaml.parse(content, Loader):
        count, height = 0, 0
        if isinstance(event, yaml.CollectionStartEvent):
            anchors[event.anchor] = (MAX_VALUES, 0)  # An alias to it from inside never ends.
            stack.append([event.anchor, values, 0])
            count = 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, deepest = stack.pop()
            height = deepest - len(stack)
            anchors[anchor] = (values - before, height)
        elif isinstance(event, yaml.AliasEvent):
            count, height = anchors.get(event.anchor, (1, 0))
        elif isinstance(event, yaml.ScalarEvent):
            count = 1
        values += count
        stack[-1][2] = max(stack[-1][2], len(stack) + height)
        if stack[-1][2] > MAX_DEPTH:
            raise refuse(event, f"nesting is over the limit of {MAX_DEPTH} levels")
        if values > MAX_VALUES:
            raise refuse(event, f"with aliases expanded, there are over {MAX_VALUES} values")


def line_of(content: bytes, keys: Sequence[Any]) -> int:
    """The line of the value that `keys` lead to, or of the nearest thing around it."""
    node, line = yaml.compose(content, Loader), 0
    for wanted in keys:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        found = next((pair for pair in pairs if pair[0].value == str(wanted)), None)
        if found is None:
            break
        line, node = found[0].start_mark.line, found[1]
    return line + 1

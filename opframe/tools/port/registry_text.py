"""Add entries to the text of a registry.yaml, and leave every character of it as it was."""

import re
import sys
from typing import Any

import yaml

from ...registry import yaml_file
from .paddle_files import Fields

BOM = "\ufeff"
SECTIONS = ("inputs", "attrs", "outputs")
# Text that needs no quotes, unless YAML has a meaning for the word.
PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9_]*|[A-Z][A-Za-z0-9_' ]*\.")
YAML_WORDS = {"true", "false", "null", "yes", "no", "on", "off", "nan", "inf"}


def add_entries(text: str, entries: dict[str, Fields]) -> str:
    """`text` with `entries` at the end of its `ops`, in its own indentation and line endings."""
    if text.startswith(BOM):
        return BOM + add_entries(text[1:], entries)
    newline = "\r\n" if "\r\n" in text else "\n"

    def splice(start: int, stop: int, lines: list[str]) -> str:
        gap = newline if text[:start] and not text[:start].endswith("\n") else ""
        return text[:start] + gap + "".join(line + newline for line in lines) + text[stop:]

    root = yaml.compose(text, yaml_file.Loader)
    if root is None:
        return splice(len(text), len(text), ["format: 1", "ops:", *blocks(entries, 2, 2)[1:]])
    key, ops = next((pair for pair in root.value if pair[0].value == "ops"), (None, None))
    if key is None or ops is None:
        return splice(len(text), len(text), ["ops:", *blocks(entries, 2, 2)[1:]])
    if any(node.value and getattr(node, "flow_style", False) for node in (root, ops)):
        start = text.find("{", ops.start_mark.index) + 1
        return text[:start] + flow(entries)[1:-1] + (", " if ops.value else "") + text[start:]
    if not isinstance(ops, yaml.MappingNode) or not ops.value:  # `ops:`, or `ops: {}`
        text = text[: ops.start_mark.index].rstrip(" ") + text[ops.end_mark.index :]
        end = text.find("\n", key.end_mark.index) + 1 or len(text)
        return splice(end, end, blocks(entries, key.start_mark.column + 2, 2)[1:])
    indent = ops.value[0][0].start_mark.column
    end = end_of_block(text, ops.end_mark.index, indent)
    return splice(end, end, blocks(entries, indent, indent - key.start_mark.column))


def end_of_block(text: str, next_token: int, indent: int) -> int:
    """Where a block ends: before the blank lines and comments that lead to the next key."""
    if next_token == len(text):
        return next_token
    lines = text[: text.rfind("\n", 0, next_token) + 1].splitlines(keepends=True)
    while not lines[-1].strip() or "#" in lines[-1][:indent]:
        lines.pop()
    return sum(map(len, lines))


def blocks(entries: dict[str, Fields], indent: int, step: int) -> list[str]:
    """The lines of the entries, each entry after a blank line."""
    op, key, item = (" " * (indent + depth * step) for depth in range(3))
    lines = []
    for name, entry in entries.items():
        lines += ["", f"{op}{flow(name)}:"]
        for field, value in entry.items():
            if field in SECTIONS:
                lines.append(f"{key}{field}:")
                lines += [f"{item}{flow(each)}: {flow(fields)}" for each, fields in value.items()]
            else:
                lines.append(f"{key}{field}: {flow(value)}")
    return lines


def flow(value: Any) -> str:
    """`value` as YAML on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, str) and PLAIN.fullmatch(value) and value.lower() not in YAML_WORDS:
        return value
    style = '"' if isinstance(value, str) else None
    return yaml.safe_dump(value, default_style=style, width=sys.maxsize).partition("\n")[0]

import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opframe.registry import yaml_file
from opframe.tools.port.registry_text import add_entries

NEW = {"new": {"doc": "Paddle's new.", "inputs": {"x": {}}, "outputs": {"out": {"list": True}}}}
OLD = "format: 1\nops:\n  old:\n    outputs: {out: {}}\n"
LAYOUTS = {
    "plain": OLD,
    "comments": "# a\nformat: 1 # b\nops: # c\n  # d\n  old:\n    outputs: {out: {}}\n# end",
    "no last newline": OLD.rstrip(),
    "crlf": OLD.replace("\n", "\r\n"),
    "bom and accents": "\ufeff# é😀\n" + "ops:\n  old: {outputs: {é: {}}}\n\n# é\nformat: 1\n",
    "wide": OLD.replace("  ", "    "),
    "markers": f"---\n{OLD}...\n",
    "block text last": OLD + "    doc: |\n      a\n\n      # b\n",
    "block text before a key": "ops:\n  old:\n    doc: |\n      # b\n\nformat: 1\n",
    "nothing under ops": "ops: # soon\nformat: 1\n",
    "no ops": "format: 1",
    "flow": "format: 1\nops: {old: {outputs: {out: {}}}}\n",
    "json": '{"format": 1, "ops": {}}',
    "only a comment": "# mine",
    "empty": "",
}


def parse(text):
    return yaml_file.parse(text.encode(), "registry.yaml")


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_an_entry_is_only_inserted(text):
    result = add_entries(text, NEW)
    assert parse(result) == {"format": 1, "ops": ((parse(text) or {}).get("ops") or {}) | NEW}
    changes = difflib.SequenceMatcher(None, text, result, autojunk=False).get_opcodes()
    assert {change[0] for change in changes} <= {"equal", "insert"}


def test_an_empty_flow_mapping_becomes_a_block():
    assert add_entries("format: 1\nops: {}  # soon\n", NEW).startswith(
        "format: 1\nops:  # soon\n  new:\n"
    )


def test_the_files_indentation_and_line_endings_go_on():
    result = add_entries(LAYOUTS["wide"].replace("\n", "\r\n"), NEW)
    assert "\r\n    new:\r\n        doc:" in result
    assert result.count("\n") == result.count("\r\n")


def test_a_comment_stays_with_the_key_below_it():
    assert add_entries(LAYOUTS["bom and accents"], NEW).endswith("}\n\n# é\nformat: 1\n")


WORDS = st.sampled_from(
    ["no", "null", "1e-5", "a: b", "a\nb", "#", "*x", "", "It's.", "2026-01-01"]
)


@given(st.lists(WORDS | st.text() | st.floats(allow_nan=False) | st.integers() | st.booleans()))
def test_any_default_reads_back_as_itself(values):
    entries = {"on": {"attrs": {"null": {"default": values}}}}
    assert repr(parse(add_entries("", entries))["ops"]) == repr(entries)

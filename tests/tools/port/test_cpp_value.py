import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opframe.tools.port.cpp_value import parse
from opframe.tools.port.errors import PortError


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1.0f/3", 1 / 3),
        ("1/3", 0),
        ("-7/2", -3),
        ("-7 % 2", -1),
        ("(2 << 12) - 1", 8191),
        ("1 << 2 + 1", 8),
        ("2 + 3 * 4 - 1", 13),
        ("1e-5", 1e-5),
        ("1.0e-8f", 1e-8),
        (".5f", 0.5),
        ("2.", 2.0),
        ("10000L", 10000),
        ("0x1F", 31),
        ("010", 8),
        ("INT64_MAX", 2**63 - 1),
        ("-std::numeric_limits<float>::infinity()", -float("inf")),
        ("false", False),
        ("{}", []),
        ("{1, -1,}", [1, -1]),
        ('{"a,", "}"}', ["a,", "}"]),
        (r'"a\"b\\n"', 'a"b\\n'),
        ("DataType::INT64", "int64"),
        ("phi::DataType::UNDEFINED", None),
        ("DataLayout::kNHWC", "NHWC"),
    ],
)
def test_a_default_has_the_value_that_cpp_gives_it(text, value):
    assert repr(parse(text)) == repr(value)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "ends too early"),
        ("1 2", "unexpected '2'"),
        ("(1", r"expected '\)'"),
        ("1/0", "not defined"),
        ("1.5 << 1", "not defined"),
        ("1 << -1", "not defined"),
        ("1 << 9999999999999", "overflows"),
        ("9**9**9", r"unexpected '\*'"),
        ('"a" * 3', "needs numbers"),
        ("kSize", "unknown name 'kSize'"),
        ("len([1])", "unknown name 'len'"),
        ("(" * 5000 + "1", "nested"),
        ("-" * 5000 + "1", "nested"),
        ("9" * 5000, "unexpected"),
    ],
    ids=lambda text: text[:20],
)
def test_anything_else_is_refused_with_the_reason(text, reason):
    with pytest.raises(PortError, match=reason):
        parse(text)


def combine(parts):
    (left, a), mark, (right, b) = parts
    value = {"+": a + b, "-": a - b, "*": a * b, "/": int(a / b) if b else None}[mark]
    return (f"({left} {mark} {right})", value) if value is not None else (left, a)


EXPRESSIONS = st.recursive(
    st.integers(-50, 50).map(lambda n: (str(n), n)),
    lambda inner: st.tuples(inner, st.sampled_from("+-*/"), inner).map(combine),
    max_leaves=8,
)


@given(st.lists(EXPRESSIONS, max_size=4))
def test_integer_arithmetic_in_a_list(items):
    assert parse("{" + ", ".join(text for text, _ in items) + "}") == [value for _, value in items]


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["", "f", "L"]))
def test_any_float_literal(value, suffix):
    assert parse(repr(value) + suffix) == value


PIECES = [*"(){},-+*/%|& \"'\\.", "<<", ">>", "0", "7", "1e999", "0.f", "true", "INT64_MIN", "x::y"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=12))
def test_any_text_gives_a_value_or_a_port_error(text):
    with contextlib.suppress(PortError):
        assert isinstance(parse(text), int | float | str | list)

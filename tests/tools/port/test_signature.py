import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opframe.tools.port.errors import PortError
from opframe.tools.port.signature import Argument, parse_arguments, parse_forward, parse_outputs

TYPES = ["Tensor", "Tensor[]", "int64_t[]", "Scalar(double)", "std::vector<int>", "DataType"]
DEFAULTS = [None, "{1, 2}", '"a, (b"', "(2 << 12) - 1", r'"\""', "CPUPlace()", '"x=y"']
ARGUMENTS = st.builds(
    Argument,
    st.sampled_from(TYPES),
    st.from_regex(r"[a-z][a-z0-9_]{0,5}", fullmatch=True),
    st.sampled_from(DEFAULTS),
)


@given(st.lists(ARGUMENTS, max_size=6), st.sampled_from(["", " ", "  ", "\n\t"]))
def test_arguments_come_back_however_they_are_spaced(arguments, gap):
    def spell(argument):
        default = "" if argument.default is None else f"{gap}={gap}{argument.default}"
        return f"{gap}{argument.type.replace('[', gap + '[')} {gap}{argument.name}{default}{gap}"

    assert parse_arguments(f"{gap}({','.join(map(spell, arguments))}){gap}") == arguments


def test_outputs_lose_their_sizes_and_get_a_name():
    text = "Tensor, Tensor[] (rest) {axis<0 ? f(a, b):c[1]}, Tensor(coo@SparseCooTensor)"
    expected = [Argument("Tensor", "out"), Argument("Tensor[]", "rest"), Argument("Tensor", "coo")]
    assert parse_outputs(text) == expected


def test_the_forward_line_of_a_backward_op():
    arguments, outputs = parse_forward("f(Tensor x, Scalar(int) k = 1) -> Tensor(a), Tensor(b)")
    assert [each.name for each in arguments + outputs] == ["x", "k", "a", "b"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (None, "must be text"),
        ("Tensor x", "in parentheses"),
        ("(Tensor)", "cannot read 'Tensor'"),
        ("(Tensor x,, int k)", "cannot read ''"),
        ("(Tensor ../x)", "cannot read"),
        ("(int[] k = {1, 2)", "'}' is missing"),
        ('(str s = "a)', "not closed"),
        ("(" + " " * 10**5 + ")", "at most"),
    ],
    ids=lambda text: str(text)[:20],
)
def test_malformed_arguments_are_refused_with_the_reason(text, reason):
    with pytest.raises(PortError, match=reason):
        parse_arguments(text)


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"()[]{},=\"'@ é", "->", "Tensor", "int", " x"]), max_size=14))
def test_any_text_gives_plain_names_or_a_port_error(pieces):
    text = "".join(pieces)
    for parse, whole in ((parse_arguments, f"({text})"), (parse_outputs, text)):
        with contextlib.suppress(PortError):
            assert all(each.name.isidentifier() and each.name.isascii() for each in parse(whole))

"""Attributes of the types `int | float`, `int | list[int]` and `float | list[float]`."""

import io

import numpy as np
import pytest

import opframe
from opframe.dispatch import replay


@pytest.fixture(autouse=True)
def seen(scratch_registry):
    def meta(x, q, axis):
        return opframe.TensorMeta(np.shape(q) + np.shape(axis), x.dtype)

    attrs = {
        "q": {"type": "float | list[float]", "ge": 0, "le": 1, "min_length": 1},
        "axis": {"type": "int|list[int]", "nullable": True, "default": None},
    }
    opframe.define_op("probe", inputs=["x"], attrs=attrs, meta=meta)
    calls = []

    @opframe.register_kernel("probe", "cpu", ["float64"])
    def kernel(ctx, x, q, axis):
        calls.append(repr((q, axis)))
        return ctx.output(zero=True)

    return calls


@pytest.mark.parametrize("mode", ["off", "always"])
def test_a_number_stays_one_and_a_list_becomes_a_tuple(seen, mode):
    cases = [
        (1, None, (1.0, None)),
        ([1], 1, ((1.0,), 1)),
        ((0.0, 0.5), [1], ((0.0, 0.5), (1,))),
        ((-0.0, 0.5), [1], ((-0.0, 0.5), (1,))),
        (np.array([0.5]), np.int64(2), ((0.5,), 2)),
        (np.array(0.5), (), (0.5, ())),
    ]
    with replay.using(mode):
        for q, axis, expected in cases * 2:
            opframe.run("probe", np.ones(1), q, axis)
            assert seen[-1] == repr(expected)


def test_a_list_that_changes_is_read_again(seen):
    q = [0.25]
    with replay.using("always"):
        for q[0] in (0.25, 0.25, 0.75):
            opframe.run("probe", np.ones(1), q)
    assert seen[-1] == "((0.75,), None)"


@pytest.mark.parametrize(
    ("q", "axis", "kind", "message"),
    [
        (2, 0, ValueError, "q must be less than or equal to 1, got 2"),
        ([0, 2], 0, ValueError, r"q\[1\] must be less than or equal to 1, got 2"),
        ([], 0, ValueError, "q must have at least 1 item"),
        (0, [0, True], TypeError, r"axis\[1\] must be a valid integer, got True"),
    ],
)
def test_a_bad_value_is_named(q, axis, kind, message):
    with pytest.raises(kind, match=f"probe: {message}"):
        opframe.run("probe", np.ones(1), q, axis)


def test_torch_operators_and_compiled_code_tell_the_two_apart(seen):
    torch = pytest.importorskip("torch")
    pytest.importorskip("opframe.torch")
    x = torch.ones(1, dtype=torch.float64)
    compiled = torch.compile(opframe.ops.probe, backend="aot_eager", fullgraph=True)
    for form in (torch.ops.opframe.probe, compiled):
        assert form(x, 0.5).shape == ()
        assert form(x, [0.5], 1).shape == (1,)
        assert form(x, [0.5], 2).shape == (1,)
        assert form(x, 0.25, [0, 1]).shape == (2,)
        assert seen[-2:] == ["((0.5,), 2)", "(0.25, (0, 1))"]

    class Model(torch.nn.Module):
        def forward(self, x):
            return torch.ops.opframe.probe(x, [0.5, 1.0], 3)

    torch.export.save(torch.export.export(Model(), (x,)), file := io.BytesIO())
    file.seek(0)
    assert torch.export.load(file).module()(x).shape == (2,)
    assert seen[-1] == "((0.5, 1.0), 3)"


def test_an_integer_stays_exact_where_a_float_would_do(seen):
    attrs = {"alpha": {"type": "int | float", "default": 1}}
    opframe.define_op("scaled", inputs=["x"], attrs=attrs, meta=lambda x, alpha: x)
    opframe.register_kernel("scaled", "cpu", ["float64"])(
        lambda ctx, x, alpha: seen.append(repr(alpha)) or x.data.copy()
    )
    for alpha in (2**53 + 1, 1, 1.0, np.float32(0.5), np.uint64(2**64 - 1)):
        opframe.run("scaled", [1.0], alpha)
    assert seen == ["9007199254740993", "1", "1.0", "0.5", "18446744073709551615"]
    with pytest.raises(ValueError, match="scaled: alpha must be less than or equal to 1844"):
        opframe.run("scaled", [1.0], 2**64)

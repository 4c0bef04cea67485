"""`torch.ops.opframe`, and `opframe.run` inside `torch.compile`."""

import enum
import importlib
import subprocess
import sys
from typing import Literal

import numpy as np
import pydantic
import pytest

import opframe
from opframe.registry import lookup
from tests.interop.support import BUILTIN_OPS, convert, define, kinds, sample_calls
from tests.support import map_arrays

torch = pytest.importorskip("torch")
pytest.importorskip("opframe.torch")
to_torch = pytest.importorskip("opframe.interop.torch.signature").to_torch
ops = torch.ops.opframe

on_both = pytest.mark.parametrize("arrays", kinds("Torch-cpu", "Torch-cuda"), indirect=True)


def compiled(function, **options):
    return torch.compile(function, **{"backend": "aot_eager", "fullgraph": True} | options)


def leaf(values, device="cpu"):
    return torch.tensor(values, dtype=torch.float64, device=device, requires_grad=True)


@on_both
@pytest.mark.parametrize("name", BUILTIN_OPS)
def test_opcheck_passes(arrays, name):
    op = lookup.find(name)
    gradients = lookup.find(op.entry.backward).entry.outputs if op.entry.backward else ()
    for number, sample in enumerate(sample_calls(name, arrays.place)):
        # opcheck takes a NaN for a mismatch.
        call = convert(lambda x: arrays.make(np.where(x == x, x, np.zeros_like(x))), sample)
        inputs, attrs, _ = op.schema.bind((), call)
        for spec, value in zip(op.inputs, inputs, strict=True):
            if f"{spec.name}_grad" in gradients:
                map_arrays(lambda x: x.requires_grad_(x.is_floating_point()), torch.Tensor, value)
        attrs = {key: to_torch(value) for key, value in attrs.items()}
        # Tracing is slow, so only the first sample has it.
        only = {"test_utils": ("test_schema", "test_faketensor")} if number else {}
        torch.library.opcheck(getattr(ops, name), tuple(inputs), attrs, **only)


def test_opcheck_passes_for_a_users_later_ops(user_ops):
    scale = torch.tensor(2.0, dtype=torch.float64)
    torch.library.opcheck(ops.exp, (leaf([1, 2]), 0.5))
    torch.library.opcheck(ops.scale, ([leaf([1, 2]), leaf([3])], scale))
    torch.library.opcheck(ops.scale, ([leaf([1, 2])], scale, leaf([4])))
    torch.library.opcheck(ops.same, (leaf([[1, 2], [3, 4]]).detach().T.requires_grad_(),))


def through_torch_ops(x, y):
    return 3 * ops.mode(ops.add_n([x, y, x]), axis=0)[0]


def through_run(x, y):
    return 3 * opframe.run("mode", X=opframe.run("sum", (x, y, x)), axis=0)[0]


def through_functions(x, y):
    return 3 * opframe.ops.mode(opframe.ops.add_n([x, y, x], "total"), 0, name="vote")[0]


@on_both
@pytest.mark.parametrize("function", [through_torch_ops, through_run, through_functions])
def test_a_function_compiles_whole_forward_and_backward(arrays, function):
    x, y = leaf([1, 2, 2], arrays.place), leaf([0, 0, 0], arrays.place)
    value = compiled(function)(x, y)
    value.backward()
    assert (value.item(), x.grad.tolist(), y.grad.tolist()) == (12, [0, 0, 6], [0, 0, 3])


def test_compiled_gradients_that_start_as_one_tensor_accumulate_apart():
    x, y = leaf([1]), leaf([1])
    compiled(lambda x, y: 2 * ops.add_n([x, y]))(x, y).backward()
    (5 * x).backward()
    assert (x.grad.tolist(), y.grad.tolist()) == ([7], [2])


@on_both
def test_inductor_runs_the_operators(arrays):
    def function(x, y, ids):
        return ops.mode(ops.add_n([x, y]))[0], opframe.run("bincount", ids)

    x, y = leaf([1, 2, 2], arrays.place), leaf([0, 0, 0], arrays.place)
    value, counts = torch.compile(function, fullgraph=True)(x, y, arrays.make(np.int64([2, 2])))
    value.backward()
    assert (value.item(), counts.tolist(), y.grad.tolist()) == (2, [0, 0, 2], [0, 0, 1])


def test_one_graph_serves_every_size_and_sizes_that_depend_on_the_data():
    def function(ids):
        counts = opframe.run("add_n", [opframe.run("bincount", i) for i in (ids, ids.flip(0))])
        return opframe.run("mode", counts)[0], opframe.run("number_count", ids, ids.shape[0] + 1)

    graph = compiled(function, dynamic=True)
    assert [r.tolist() for r in graph(torch.tensor([0, 1, 3]))] == [2, [1, 1, 0, 1]]
    with torch.compiler.set_stance("fail_on_recompile"):
        assert [r.tolist() for r in graph(torch.tensor([0, 0, 1, 1]))] == [4, [2, 2, 0, 0, 0]]


def test_a_call_that_is_no_operators_breaks_the_graph_and_works():
    def function(x, out):
        opframe.run("add_n", [x + 1, x], out=out)
        return out * 2, opframe.run("bincount", np.array([1, 1])), opframe.run("mode", [4, 4, 1])

    doubled, counts, (value, _) = compiled(function, fullgraph=False)(torch.ones(2), torch.empty(2))
    assert doubled.tolist() == [6, 6] and value.tolist() == 4
    assert isinstance(counts, np.ndarray) and counts.tolist() == [0, 2]


def test_run_is_traced_with_no_import_of_opframe_torch():
    script = """
import opframe, torch

def vote(x):
    return opframe.run("mode", x)[0]

def in_a_loop(x):  # The graph break makes torch give up on this frame, and try the ones it calls.
    for _ in range(2):
        print(end="")
        value = opframe.run("mode", x)[0]
    return value

for function in in_a_loop, vote:
    graph = torch.compile(function, backend="eager", fullgraph=function is vote)
    print(graph(torch.tensor([1., 2, 2])).item())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2.0\n2.0\n"


def test_an_attribute_given_an_array_is_compiled_as_the_op_that_takes_one():
    def function(x, repeats):
        return opframe.ops.repeat_interleave(x, repeats, 0)

    x = leaf([1, 2])
    compiled(function)(x, torch.tensor([3, 1])).sum().backward()
    assert x.grad.tolist() == [3, 1]
    assert compiled(function, fullgraph=False)(x, [0, 2]).tolist() == [2, 2]


def test_export_records_the_operator():
    class Vote(torch.nn.Module):
        def forward(self, x):
            return opframe.run("mode", x)[0]

    program = torch.export.export(Vote(), (torch.zeros(3),), strict=False)
    assert program.module()(torch.tensor([1.0, 2, 2])).item() == 2


def test_a_subclass_that_wraps_other_tensors_is_served_by_the_dispatcher():
    from torch.testing._internal.two_tensor import TwoTensor

    pair = TwoTensor(torch.tensor([1.0, 2, 2]), torch.tensor([5.0, 5, 1])).requires_grad_()
    value, _ = opframe.run("mode", pair)
    value.backward()
    assert (value.a.item(), value.b.item()) == (2, 5)
    assert (pair.grad.a.tolist(), pair.grad.b.tolist()) == ([0, 0, 1], [0, 1, 0])


def test_errors_are_those_of_run():
    for x in (torch.ones(3), torch.ones(3, device="meta"), leaf([1, 2, 3])):
        with pytest.raises(opframe.OpError, match=r"^mode: axis must be in \[-1, 1\)"):
            ops.mode(x, 4)
        with pytest.raises(opframe.OpError, match=r"^bincount: minlength must be greater"):
            ops.bincount(x.long(), x, -1)
    with pytest.raises(NotImplementedError, match="histogram: a gradient is asked for weight"):
        ops.histogram(torch.tensor([0]), leaf([1]), 1).backward()


def test_redefining_an_op_replaces_its_operator_and_what_was_compiled(scratch_registry):
    x = torch.ones(2, dtype=torch.float64)
    graph = compiled(lambda x: ops.again(x).shape[0] * ops.again(x))
    define("again", np.copy, lambda x: x, inputs="x")
    assert graph(x).tolist() == [2, 2]
    shorter = {"meta": lambda x, **_: opframe.TensorMeta((1,), x.dtype), "override": True}
    define("again", lambda x: x[:1], inputs="x", **shorter)
    assert graph(x).tolist() == [1]
    attrs = {"k": {"type": "int", "default": 5}}
    define("again", lambda x, k: k * x[:1], inputs="x", attrs=attrs, **shorter)
    assert graph(x).tolist() == [5]


class Side(enum.Enum):
    LEFT = "left"


class Model(pydantic.BaseModel):
    how: Literal["a", "b"] = "a"
    side: Side = Side.LEFT
    sizes: tuple[int, ...] = (1, 2)
    limit: float | None = pydantic.Field(None, gt=0)


DECLARED = {
    "text": {"type": "str", "default": '") -> Tensor\\'},
    "word": {"type": "str", "default": "plain"},
    "dtype": {"type": "dtype", "default": "int32"},
    "bound": {"type": "float", "default": float("inf")},
    "small": {"type": "float", "default": 1e-5},
    "axes": {"type": "list[int]", "default": [-1, 2]},
    "flags": {"type": "list[bool]", "default": []},
    "scales": {"type": "list[float]", "nullable": True, "default": None},
}


@pytest.mark.parametrize(
    ("attrs", "given"),
    [
        (DECLARED, {"dtype": torch.bfloat16, "flags": [True], "scales": [0.5], "text": "é"}),
        (Model, {"how": "b", "side": "left", "sizes": [3], "limit": 2.0}),
    ],
)
def test_every_kind_of_attribute_reaches_the_kernel_as_it_does_from_run(
    scratch_registry, attrs, given
):
    seen = []
    define("note", lambda x, **a: seen.append(a) or x, lambda x, **_: x, inputs="x", attrs=attrs)
    x = torch.ones(1, dtype=torch.float64)
    for kwargs in ({}, given):
        opframe.run("note", x, **kwargs)
        ops.note(x, **kwargs)
        compiled(lambda kwargs=kwargs: opframe.run("note", x, **kwargs))()
        assert seen == [seen[0]] * 3
        seen.clear()


def test_a_required_argument_may_follow_an_optional_one(scratch_registry):
    inputs, attrs = {"x": {}, "y": {"optional": True}}, {"k": {"type": "int"}}
    define("late", lambda x, y, k: k * x, lambda x, y, k: x, inputs=inputs, attrs=attrs)
    x = torch.ones(1, dtype=torch.float64)
    assert (
        ops.late(x, None, 3).item() == compiled(lambda: opframe.run("late", x, k=3))().item() == 3
    )


def test_an_op_with_no_inputs_gives_a_torch_tensor(scratch_registry):
    meta = lambda n: opframe.TensorMeta((n,), "int64")  # noqa: E731
    define("iota", lambda n: np.arange(n), meta, ["int64"], attrs={"n": {"type": "int"}})
    assert ops.iota(3, torch.device("cpu")).equal(torch.arange(3))
    torch.library.opcheck(ops.iota, (3,))


def test_a_model_that_torch_cannot_carry_is_reported(scratch_registry):
    class Table(pydantic.BaseModel):
        table: dict[str, int] = {}

    class Doubling(pydantic.BaseModel):
        k: int
        double = pydantic.field_validator("k")(lambda k: 2 * k)

    x = torch.ones(1, dtype=torch.float64)
    with pytest.warns(UserWarning, match="torch has no type for the attribute table"):
        define("odd", lambda x, table: x, lambda x, table: x, inputs="x", attrs=Table)
    assert opframe.run("odd", x).item() == 1
    define("twice", lambda x, k: k * x, lambda x, k: x, inputs="x", attrs=Doubling)
    assert ops.twice(x, 1).item() == 2
    with pytest.raises(RuntimeError, match="a second time changes them"):
        compiled(lambda: opframe.run("twice", x, 1))()


@pytest.fixture(autouse=True)
def dynamic_outputs():
    """With `fullgraph=True`, a newer torch turns this on by itself."""
    settings = {"capture_dynamic_output_shape_ops": True} if torch.__version__ < "2.11" else {}
    with importlib.import_module("torch._dynamo").config.patch(settings):
        yield

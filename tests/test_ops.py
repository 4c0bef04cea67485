"""`opframe.ops`: each op as a plain function."""

import ast
import inspect
import pickle
import pydoc
import subprocess
import sys

import numpy as np
import pydantic
import pytest

import opframe
from opframe.registry import lookup
from opframe.tools import stubs
from tests.interop.support import define


def test_import_stays_light_and_still_reaches_the_functions():
    script = """
import sys, opframe
assert not {"pydantic", "numba", "torch", "opframe.ops"} & set(sys.modules)
from opframe.ops import mode
assert mode is opframe.ops.mode and not {"numba", "torch", "jax", "paddle"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_function_has_the_ops_signature_and_docstring():
    assert str(inspect.signature(opframe.ops.mode)) == (
        "(x, axis: int = -1, keepdim: bool = False, name: str | None = None, *, out=None)"
    )
    page = pydoc.plain(pydoc.render_doc(opframe.ops.bincount))
    assert "bincount(" in page and "Count how often" in page and "The fewest bins" in page


def test_the_module_lists_every_op_and_nothing_else():
    assert dir(opframe.ops) == opframe.ops.__all__ == opframe.list_ops()
    assert "shard_index(" in pydoc.plain(pydoc.render_doc(opframe.ops))
    assert pickle.loads(pickle.dumps(opframe.ops.mode)) is opframe.ops.mode
    assert not hasattr(opframe.ops, "sum")
    with pytest.raises(LookupError, match="did you mean 'bincount'"):
        opframe.ops.bincont  # noqa: B018


def test_arguments_that_paddle_lacks_do_not_take_the_position_of_name():
    assert opframe.ops.bincount([1], None, 3, "counts").tolist() == [0, 1, 0]
    assert opframe.ops.bincount([1], None, 0, "counts", length=3).tolist() == [0, 1, 0]


def test_torchs_names_work_where_paddle_takes_them():
    rows = np.array([[1, 1], [2, 2]])
    assert opframe.ops.unique_consecutive(input=rows, dim=1).tolist() == [[1], [2]]
    assert opframe.ops.shard_index(input=[3], index_num=4, nshards=2, shard_id=1).tolist() == [1]
    with pytest.raises(TypeError, match="axis was given twice, once as dim"):
        opframe.ops.repeat_interleave(rows, 2, axis=0, dim=0)


def test_name_is_ignored_and_out_is_written():
    x, out = np.float32([1, 2]), np.empty(2, np.float32)
    assert opframe.ops.add_n([x, x], "total").tolist() == [2, 4]
    assert opframe.ops.add_n(inputs=[x, x, x], name="total", out=out) is out
    assert out.tolist() == [3, 6]
    with pytest.raises(TypeError, match=r"add_n: takes at most \(inputs, name\), got 3"):
        opframe.ops.add_n([x], "total", out)
    with pytest.raises(TypeError, match="add_n: name was given twice"):
        opframe.ops.add_n([x], "total", name="total")


def test_an_ops_own_name_and_out_win(scratch_registry):
    attrs = {"name": {"type": "str"}}
    define(
        "own", lambda out, name: out * len(name), lambda out, name: out, inputs="out", attrs=attrs
    )
    assert str(inspect.signature(opframe.ops.own)) == "(out, name: str)"
    assert opframe.ops.own(out=np.ones(1), name="abc").tolist() == [3]


def test_order_places_the_arguments_and_a_required_one_may_follow_a_default(scratch_registry):
    define(
        "blend",
        lambda x, y, k: x + k * y,
        lambda x, y, k: x,
        inputs=["x", "y"],
        attrs={"k": {"type": "int", "default": 1}},
        order=["x", "k", "y"],
    )
    assert str(inspect.signature(opframe.ops.blend)).startswith("(x, k: int = 1, y, name")
    x, y = np.ones(1), np.full(1, 10.0)
    assert (opframe.ops.blend(x, 2, y).item(), opframe.ops.blend(x, y=y).item()) == (21, 11)


def test_absent_outputs_are_left_out(scratch_registry):
    define(
        "extras",
        lambda x, more: (x, None, -x if more else None),
        lambda x, more: (x, None, x if more else None),
        inputs="x",
        attrs={"more": {"type": "bool"}},
        outputs={"a": {}, "b": {"optional": True}, "c": {"optional": True}},
    )
    assert opframe.ops.extras(np.ones(1), False).tolist() == [1]
    assert [y.tolist() for y in opframe.ops.extras(np.ones(1), True)] == [[1], [-1]]


def test_a_redefined_op_gets_a_new_function_from_its_model(scratch_registry):
    class Attrs(pydantic.BaseModel):
        k: float = pydantic.Field(2.0, description="The factor.")

    define("run", np.copy, lambda x: x, inputs="x")
    assert opframe.ops.run(np.ones(1)).item() == 1
    define("run", lambda x, k: k * x, lambda x, k: x, inputs="x", attrs=Attrs, override=True)
    assert opframe.ops.run(np.ones(1), 3).item() == 3
    assert "k (float): The factor." in opframe.ops.run.__doc__


def test_old_paddle_programs_arguments_are_accepted():
    x, counts = np.array([5.0, 6.0]), np.array([2, 1])
    for plain in ({}, {"Repeats": 3}):
        out = opframe.run("repeat_interleave", X=x, RepeatsTensor=counts, dim=0, **plain)
        assert out.tolist() == [5, 5, 6]
    assert opframe.run("repeat_interleave", X=x, RepeatsTensor=None, Repeats=1).tolist() == [5, 6]
    assert opframe.run("sum", X=[x, x], use_mkldnn=False).tolist() == [10, 12]
    assert opframe.ops.bincount(counts, use_mkldnn=False).tolist() == [0, 1, 1]


def test_the_stub_is_the_registrys():
    builtin = [op for op in lookup.all_ops().values() if op.origin.endswith("registry.yaml")]
    text = stubs.STUB.read_text(encoding="utf-8")
    assert text == stubs.stub(builtin), "run python -m opframe.tools.stubs"
    functions = {node.name: node for node in ast.parse(text).body if hasattr(node, "name")}
    assert functions.keys() - {"__getattr__"} == set(dir(opframe.ops))
    assert [a.arg for a in functions["mode"].args.args] == ["x", "axis", "keepdim", "name"]

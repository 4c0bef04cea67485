"""Defining ops and registering kernels."""

import sys
from pathlib import Path
from typing import Literal

import numpy as np
import pydantic
import pytest

import opframe
from opframe.backends import cache
from opframe.registry import loader

pytestmark = pytest.mark.usefixtures("scratch_registry")


def define_relu6(**options):
    attrs = {"threshold": {"type": "float", "default": 6, "gt": 0}}
    fields = {"inputs": {"x": {"dtypes": ["float32", "float64"]}}, "attrs": attrs} | options
    opframe.define_op("relu6", meta=lambda x, **attrs: x, **fields)


def relu6(ctx, x, threshold):
    return np.clip(x.data, 0, threshold)


def test_a_defined_op_runs_and_is_listed():
    define_relu6()
    assert opframe.register_kernel("relu6", backend="cpu", dtypes=["float64"])(relu6) is relu6
    assert opframe.run("relu6", [-1.0, 3, 9]).tolist() == [0, 3, 6]
    assert opframe.run("relu6", [9.0], np.float32(2)).tolist() == [2]
    assert "relu6" in opframe.list_ops()
    assert opframe.list_kernels("relu6") == [("cpu", "float64")]


def test_registering_a_key_twice_names_both_places():
    define_relu6()
    first = sys._getframe().f_lineno + 1
    opframe.register_kernel("relu6", "cpu", ["float64"])(relu6)
    with pytest.raises(ValueError, match=rf"registry.py:{first} and at .*registry.py:{first + 2}"):
        opframe.register_kernel("relu6", "cpu", ["float32", "float64"])(relu6)
    assert opframe.list_kernels("relu6") == [("cpu", "float64")]


def test_a_built_in_kernel_is_a_clash_even_before_its_first_use():
    with pytest.raises(ValueError, match=r"twice, at .*mode.cuda\.py"):
        opframe.register_kernel("mode_grad", "cuda", ["float32"])(relu6)


def test_a_notebook_cell_can_run_again_with_override():
    for sign in (1, -1):
        define_relu6(override=True)
        for scale in (sign, 2 * sign):
            register = opframe.register_kernel("relu6", "cpu", ["float64"], override=True)
            register(lambda ctx, x, threshold, scale=scale: x.data * scale)
            assert opframe.run("relu6", [1.0]).tolist() == [scale]
    with pytest.raises(ValueError, match=r"relu6 is declared twice.*override=True"):
        define_relu6()


@pytest.mark.parametrize(
    ("backend", "dtypes", "message"),
    [
        ("gpu", ["float32"], "backend must be cpu or cuda, got 'gpu'"),
        ("cpu", ["float"], "relu6: dtype must be one of bool, .* got 'float'"),
        ("cpu", ["int32"], "registers int32, but .* declares x as float32, float64"),
        ("cpu", [], "at least one dtype"),
    ],
)
def test_a_bad_key_is_refused(backend, dtypes, message):
    define_relu6()
    with pytest.raises(opframe.OpError, match=message):
        opframe.register_kernel("relu6", backend, dtypes)(relu6)


def test_attributes_may_be_the_users_own_model():
    class Attrs(pydantic.BaseModel):
        threshold: pydantic.PositiveFloat
        rounding: Literal["up", "down"] = "up"

    define_relu6(attrs=Attrs)
    opframe.register_kernel("relu6", "cpu", ["float64"])(
        lambda ctx, x, threshold, rounding: x.data + threshold * len(rounding)
    )
    assert opframe.run("relu6", [1.0], 2, rounding="down").tolist() == [9]
    with pytest.raises(ValueError, match="relu6: rounding must be 'up' or 'down', got 'left'"):
        opframe.run("relu6", [1.0], 2, "left")
    with pytest.raises(TypeError, match="relu6: threshold is required"):
        opframe.run("relu6", [1.0])
    with pytest.raises(TypeError, match="has no argument 'extra'"):
        opframe.run("relu6", [1.0], 2, extra=1)


@pytest.mark.parametrize("name", ["../x", 'a"b', "class", "", "x\n", "é"])
def test_a_name_must_be_a_plain_word(name):
    with pytest.raises(ValueError, match="define_op: the name"):
        opframe.define_op(name, meta=print)
    with pytest.raises(ValueError, match="fine: inputs"):
        opframe.define_op("fine", inputs=[name], meta=print)


def test_a_misspelt_field_gets_a_suggestion():
    with pytest.raises(ValueError, match="relu6: dispach: unknown key; did you mean 'dispatch'"):
        define_relu6(dispach="x")


def test_packages_ship_ops_through_an_entry_point(tmp_path, monkeypatch):
    files = {
        "shipped-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: shipped\nVersion: 1\n",
        "shipped-1.dist-info/entry_points.txt": "[opframe.ops]\na = absent\nb = shipped_ops\n",
        "shipped_ops/__init__.py": "",
        "shipped_ops/registry.yaml": "format: 1\nops: {twice: {inputs: {x: }, outputs: {out: }}}",
        "shipped_ops/kernels/twice/meta.py": "def twice(x): return x",
        "shipped_ops/kernels/twice/cpu.py": (
            "import opframe\n"
            "opframe.register_kernel('twice', 'cpu', ['int64'])(lambda ctx, x: 2 * x.data)"
        ),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(loader, "STARTED", {"builtin"})
    with pytest.warns(UserWarning, match="the ops of absent did not load"):
        assert opframe.run("twice", [4]).tolist() == [8]


def test_a_backward_op_may_dispatch_on_an_input_that_is_not_saved():
    torch = pytest.importorskip("torch")
    opframe.define_op("double", inputs=["x"], meta=lambda x: x, backward="double_grad")
    inputs = {"x": {"no_need_buffer": True}, "out_grad": {}}
    opframe.define_op("double_grad", inputs=inputs, outputs=["x_grad"], meta=lambda x, _: x)
    for name in ("double", "double_grad"):
        opframe.register_kernel(name, "cpu", ["float32"])(lambda ctx, *xs: 2 * xs[-1].data)
    x = torch.ones(1, requires_grad=True)
    opframe.run("double", x).backward()
    assert x.grad.tolist() == [2]


@pytest.mark.parametrize("dtype", ["float64", np.float64, np.dtype("float64")])
def test_one_dtype_needs_no_list(dtype):
    define_relu6()
    opframe.register_kernel("relu6", "cpu", dtype)(relu6)
    assert opframe.list_kernels("relu6") == [("cpu", "float64")]


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda ctx, y, x, by: x, "in that order, but has y in place of x"),
        (lambda x, y, by: x, "multiple values for argument 'by'"),
        (lambda ctx, x, y: x, "unexpected keyword argument 'by'"),
        (3, "3 is no function"),
    ],
)
def test_a_kernel_must_take_what_is_declared(kernel, message):
    opframe.define_op("minus", inputs=["x", "y"], attrs={"by": {"type": "int"}}, meta=print)
    with pytest.raises(ValueError, match=rf"minus: .* must take \(ctx, x, y, by\).*{message}"):
        opframe.register_kernel("minus", "cpu", ["float64"])(kernel)
    assert opframe.list_kernels("minus") == []


@pytest.mark.parametrize(
    ("meta", "message"),
    [
        (lambda x, y: None, "give a TensorMeta.* for out, got None"),
        (lambda x, y: x.shape, r"give a TensorMeta.* for out, got \(1,\)"),
        (lambda y, x: x, r"take \(x, y\) in that order"),
    ],
)
def test_a_slip_in_a_meta_function_is_named(meta, message):
    opframe.define_op("minus", inputs=["x", "y"], meta=meta)
    opframe.register_kernel("minus", "cpu", ["float64"])(lambda ctx, a, b: a.data - b.data)
    for _ in range(2):
        with pytest.raises(ValueError, match=f"minus: the meta function must {message}"):
            opframe.run("minus", [1.0], [2.0])


def test_an_alias_never_makes_a_given_attribute_fall_back_to_its_default():
    class Aliased(pydantic.BaseModel):
        threshold: float = pydantic.Field(6, alias="Threshold")

    class Either(Aliased, populate_by_name=True):
        pass

    with pytest.raises(ValueError, match=r"relu6: attrs.threshold: .* alias 'Threshold'"):
        define_relu6(attrs=Aliased)
    define_relu6(attrs=Either)
    opframe.register_kernel("relu6", "cpu", ["float64"])(relu6)
    assert opframe.run("relu6", [9.0], 2).tolist() == [2]


@pytest.mark.parametrize("inputs", [["x", "x"], [{"name": "x"}]])
def test_a_list_of_inputs_holds_distinct_names(inputs):
    with pytest.raises(ValueError, match="relu6: inputs: must be distinct names"):
        define_relu6(inputs=inputs)


@pytest.mark.parametrize("values", ["float32", np.float32, 256, []])
def test_a_template_parameter_takes_a_list_of_values(values):
    with pytest.raises(ValueError, match="CudaKernel scale: each template parameter needs a list"):
        opframe.CudaKernel("scale.cu", "scale", values)


def test_the_cache_folder_may_start_with_a_tilde(monkeypatch):
    monkeypatch.setenv("OPFRAME_CACHE_DIR", "~/kernels")
    assert cache.directory() == Path.home() / "kernels"

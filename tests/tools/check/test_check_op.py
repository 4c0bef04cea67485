"""What `check_op` accepts as an op's samples, and what it says when it cannot test something."""

import re
from pathlib import Path

import numpy as np
import pydantic
import pytest

import opframe
from opframe.backends.cuda import compiler, device
from opframe.backends.cuda.compile_only import kernels_used_by
from opframe.registry import lookup
from opframe.testing import check_op
from opframe.tools.check.compare import agree

pytestmark = [
    pytest.mark.usefixtures("scratch_registry"),
    pytest.mark.filterwarnings("error::UserWarning"),
]

FLOATS = ["float16", "bfloat16", "float32", "float64"]


def define(name, function, dtypes=FLOATS, **fields):
    """An op of `x` whose CPU kernel is its reference, unless `fields` has another."""
    defaults = {"inputs": ["x"], "meta": lambda x, *_, **__: x, "reference": function}
    opframe.define_op(name, **{**defaults, "samples": [{"x": [-1.5, 0.0, 2.0]}], **fields})
    if dtypes:

        @opframe.register_kernel(name, "cpu", dtypes)
        def kernel(ctx, *inputs, **attrs):
            return np.array(function(*(x.data for x in inputs), **attrs))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dtypes": []}, "it has no kernel"),
        ({"samples": None}, "it has no samples; give define_op samples="),
        ({"samples": []}, "it has no samples for float16"),
        ({"samples": lambda dtype, rng: iter(())}, "it has no samples for float16"),
        (
            {"samples": lambda dtype, rng: [{"x": np.ones(2)}]},
            "float16 runs the kernel for float64",
        ),
        ({"samples": [{"y": [1.0]}]}, "has no argument 'y'"),
        ({"reference": None}, "it has no reference"),
    ],
)
def test_an_op_that_cannot_be_tested_fails(fields, message):
    define("negate", np.negative, **fields)
    with pytest.raises(AssertionError, match=message):
        check_op("negate")


def test_the_example_in_the_docs_passes():
    page = (Path(__file__).parents[3] / "docs" / "checking.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    names["test_relu6"]()


def test_asking_for_kernels_that_are_not_there_fails():
    define("negate", np.negative)
    with pytest.raises(AssertionError, match="no kernel for cpu int32"):
        check_op("negate", backends=["cpu"], dtypes=["int32"])
    with pytest.raises(opframe.OpError, match="backend must be cpu or cuda, got 'tpu'"):
        check_op("negate", backends=["tpu"])


def test_a_list_of_samples_reaches_every_dtype_and_the_failure_can_be_repeated():
    define("negate", lambda x: x if x.dtype == "bfloat16" else -x, reference=np.negative)
    with pytest.raises(AssertionError) as first:
        check_op("negate", seed=7)
    failure, case, repeat = str(first.value).splitlines()
    assert failure.startswith("negate cpu bfloat16: FAILED: out[0] is -1.5")
    assert case == "  case: sample 0, contiguous: negate(x=<bfloat16 (3,) [-1.5, 0.0, 2.0]>)"
    with pytest.raises(AssertionError) as again:
        eval(repeat.removeprefix("  repeat: "))
    assert str(again.value) == str(first.value)


def test_an_op_with_no_inputs_or_with_a_model_of_attributes():
    class Scale(pydantic.BaseModel):
        factor: float = 2.0

    define("scale", lambda x, factor: (x * factor).astype(x.dtype), attrs=Scale)
    check_op("scale")
    define(
        "ones",
        lambda dtype: np.ones(3, dtype),
        inputs=[],
        attrs={"dtype": {"type": "dtype", "default": "float32"}},
        dispatch="dtype",
        meta=lambda dtype: opframe.TensorMeta([3], dtype),
        samples=[{}],
    )
    check_op("ones")


def test_an_op_with_no_empty_inputs_says_so():
    define("peak", np.max, ["float32"], meta=lambda x: opframe.TensorMeta((), x.dtype))
    with pytest.warns(UserWarning, match="SKIPPED empty inputs"):
        check_op("peak")


def define_with_gradient(forward, backward, dtypes=FLOATS, **fields):
    define("f_grad", backward, dtypes, inputs=["x", "out_grad"], outputs=["x_grad"])
    define("f", forward, dtypes, backward="f_grad", **fields)


@pytest.mark.parametrize(
    ("forward", "backward", "dtypes"),
    [
        (np.abs, lambda x, g: np.where(x < 0, -g, g), FLOATS),
        (np.sign, lambda x, g: np.zeros_like(x), FLOATS),
        (np.exp, lambda x, g: np.exp(x) * g, FLOATS),
        (lambda x: x * x * 1j, lambda x, g: np.conj(2j * x) * g, ["complex64"]),
    ],
    ids=["kink", "jump", "curve", "complex"],
)
def test_a_right_gradient_passes_whatever_the_function(forward, backward, dtypes):
    define_with_gradient(forward, backward, dtypes)
    for seed in range(3):
        check_op("f", seed=seed)


def test_a_wrong_gradient_is_caught_in_half_precision():
    define_with_gradient(np.exp, lambda x, g: g)
    with pytest.raises(AssertionError, match="f cpu bfloat16: FAILED: by f_grad"):
        check_op("f")


def test_a_wrong_gradient_is_caught_when_every_output_is_at_a_tie():
    x = np.tile([3.0, 1.0, 3.0, 2.0], (4, 1))
    original = lookup.find("mode")
    fields = {"inputs": ["x"], "outputs": ["out", "indices"], "samples": [{"x": x}]}
    define("f_grad", lambda x, g: np.zeros_like(x), inputs=["x", "out_grad"], outputs=["x_grad"])
    opframe.define_op(
        "f",
        meta=lambda x: original.meta(x, -1, False),
        reference=lambda x: original.function("reference")(x, -1, False),
        backward="f_grad",
        **fields,
    )
    opframe.register_kernel("f", "cpu", ["float64"])(lambda ctx, x: opframe.run("mode", x))
    with pytest.raises(AssertionError, match="finite differences"):
        check_op("f")


def test_a_gradient_that_no_sample_can_test_says_so():
    define_with_gradient(np.sign, lambda x, g: g, ["float32"], samples=[{"x": [0.0]}])
    with pytest.warns(UserWarning, match="SKIPPED the gradient of x"):
        check_op("f")


@pytest.mark.parametrize(
    ("actual", "expected", "tolerance", "right"),
    [
        ([np.nan, np.inf], [-np.nan, np.inf], 0, [True, True]),
        ([0.0, 1 + 1e-15], [-0.0, 1.0], 0, [False, False]),
        ([0.0, 1 + 1e-15], [-0.0, 1.0], None, [True, True]),
        ([1e308, 1.0, np.nan], [np.inf, np.nan, 1.0], 0.5, [False, False, False]),
        ([1.7e308, 0.0], [1.7e308, 1.7e308], 0.1, [True, False]),
        ([2**62 + 1], [2**62], 0.5, [False]),
        ([1 + 1j, 1 + 2j], [1 + 1j, 1 + 1j], None, [True, False]),
    ],
)
def test_which_values_agree(actual, expected, tolerance, right):
    assert agree(np.array(actual), np.array(expected), tolerance).tolist() == right


class TestWithoutGpu:
    @pytest.fixture(autouse=True)
    def source(self, monkeypatch, tmp_path, scratch_registry):
        monkeypatch.setattr(device, "missing", lambda: ["there is no GPU"])
        monkeypatch.delenv("OPFRAME_REQUIRE_CUDA", raising=False)
        source = tmp_path / "negate.cu"
        source.write_text("template <class T> __global__ void negate(T* x) { *x = -*x; }\n")
        kernels = {"all": opframe.CudaKernel(source, "negate", ["float32", "float64"])}
        define("negate", np.negative)
        opframe.register_kernel("negate", "cuda", ["float32"])(lambda ctx, x: kernels["all"])
        return source

    def test_cuda_kernels_are_compiled_and_the_skip_is_visible(self, source):
        pytest.importorskip("cuda.bindings.nvrtc")
        with pytest.warns(UserWarning, match=r"cuda: SKIPPED running .*compiled: 2.* no GPU"):
            check_op("negate")
        source.write_text("template <class T>\n__global__ void negate(T* x) { *x = y; }\n")
        with pytest.raises(AssertionError, match=r"negate\.cu\(2\)"):
            check_op("negate")

    def test_missing_nvrtc_is_visible(self, monkeypatch):
        def refuse():
            raise opframe.BackendError("NVRTC cannot be loaded")

        monkeypatch.setattr(compiler, "load_nvrtc", refuse)
        with pytest.warns(UserWarning, match="and compiling, as NVRTC cannot be loaded"):
            check_op("negate")

    def test_cuda_that_was_asked_for_is_not_skipped(self, monkeypatch):
        with pytest.raises(AssertionError, match="CUDA is required, but there is no GPU"):
            check_op("negate", backends=["cuda"])
        monkeypatch.setenv("OPFRAME_REQUIRE_CUDA", "1")
        with pytest.raises(AssertionError, match="CUDA is required"):
            check_op("negate")


def test_every_cuda_file_of_the_built_in_ops_is_found_from_their_kernels():
    ops = list(map(lookup.find, opframe.list_ops()))
    functions = {kernel.function for op in ops for kernel in op.kernels_of("cuda").values()}
    found = {kernel._path for function in functions for kernel in kernels_used_by(function)}
    assert found >= set(lookup.find("mode").folder.path.resolve().parent.rglob("*.cu"))


@pytest.mark.parametrize("samples", [{"x": [1.0]}, [np.ones(3)], lambda dtype, rng: {"x": [1.0]}])
def test_samples_of_the_wrong_form_are_explained(samples):
    define("negate", np.negative, samples=samples)
    with pytest.raises(AssertionError, match=r"a dict for each call, with keys among \(x\)"):
        check_op("negate")


def test_samples_from_a_generator_reach_every_dtype():
    define("negate", lambda x: -x, samples=({"x": np.ones(n)} for n in (0, 3)))
    check_op("negate")

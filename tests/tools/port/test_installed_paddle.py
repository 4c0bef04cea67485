"""What a port gains from an installed Paddle."""

import numpy as np
import pytest

import opframe
from opframe.registry import lookup, yaml_file
from opframe.testing import call_paddle, check_op
from opframe.tools.port import installed
from tests.support import assert_same

pytestmark = pytest.mark.usefixtures("scratch_registry")

DECLARATIONS = """
- op: trace
  args: (Tensor x, int offset = 1, int axis1 = 0, int axis2)
  output: Tensor
  kernel: {func: trace}
  backward: trace_grad
- backward_op: trace_grad
  args: (Tensor x, Tensor out_grad, int offset, int axis1, int axis2)
  output: Tensor(x_grad)
- op: full
  args: (IntArray shape, Scalar(double) value, DataType dtype, Place place)
  output: Tensor
- op: layer_norm
  args: (Tensor x, Tensor scale, Tensor bias, float epsilon, int begin_norm_axis)
  output: Tensor(out), Tensor(mean), Tensor(variance)
  optional: scale, bias
  intermediate: mean, variance
"""
X = np.arange(6.0).reshape(2, 3)


@pytest.fixture
def ported(port, tmp_path):
    pytest.importorskip("paddle")
    (tmp_path / "ops.yaml").write_text(DECLARATIONS)

    def ported(name):
        output = port(name, "--from", tmp_path, "--to", tmp_path / "mine", "--reference", "paddle")
        opframe.load_ops(tmp_path / "mine")
        return output, lookup.find(name).function("reference")

    return ported


def test_the_dtypes_are_filled_in_and_other_defaults_are_pointed_out(ported, tmp_path):
    output, _ = ported("trace")
    assert "paddle.trace has offset=0, and the entry has 1." in output
    assert "paddle.trace has axis2=1, and the entry requires it." in output
    assert "axis1=" not in output
    dtypes = yaml_file.read(tmp_path / "mine/registry.yaml")["ops"]["trace"]["inputs"]["x"][
        "dtypes"
    ]
    assert {"int32", "float64", "complex64"} < set(dtypes) and "bool" not in dtypes
    assert opframe.list_kernels("trace") == [(b, d) for b in ("cpu", "cuda") for d in dtypes]


def test_check_holds_a_new_kernel_to_paddles_answers(ported):
    ported("trace")
    folder = lookup.find("trace").folder.path
    (folder / "meta.py").write_text(
        "import opframe\n"
        "def trace(x, offset, axis1, axis2): return opframe.TensorMeta((), x.dtype)\n"
        "def trace_grad(x, out_grad, offset, axis1, axis2): return x\n"
    )
    (folder / "samples.py").write_text(
        "def trace(dtype, rng): yield {'x': rng.normal(size=(3, 4)), 'axis2': 1}\n"
    )

    @opframe.register_kernel("trace", "cpu", ["float64"], override=True)
    def ignores_the_offset(ctx, x, offset, axis1, axis2):
        return np.asarray(x.data.trace())

    with pytest.raises(AssertionError, match="but the reference gives"):
        check_op("trace", backends=["cpu"], dtypes=["float64"])
    gradient = lookup.find("trace_grad").function("reference")(X, np.array(2.0), 1, 0, 1)
    assert_same(gradient, 2 * np.eye(2, 3, 1))


def test_a_place_a_dtype_and_an_exact_scalar(ported):
    _, reference = ported("full")
    attrs = lookup.find("full").schema.bind(([2], 2**53 + 1, "int64"), {})[1]
    assert reference(**attrs).tolist() == [2**53 + 1] * 2


def test_outputs_that_paddle_hides_are_a_gap(ported):
    _, reference = ported("layer_norm")
    with pytest.raises(NotImplementedError, match="gap in reference"):
        reference(X, None, None, 1e-5, 1)


def test_lists_bfloat16_empty_and_absent_arrays():
    pytest.importorskip("paddle")
    halves = X.astype("bfloat16")
    assert_same(call_paddle("concat", [halves, halves], 0), np.vstack([halves, halves]))
    assert_same(call_paddle("unbind", X, 0), list(X))
    assert_same(call_paddle("abs", X[:0]), X[:0])
    with pytest.raises(NotImplementedError, match="has no op 'nothing'"):
        call_paddle("nothing")


def test_without_paddle_the_option_says_what_to_install(port, declarations, monkeypatch):
    monkeypatch.setattr(installed, "has_paddle", lambda: False)
    options = "--from", declarations, "--dry-run", "--reference", "paddle"
    assert "needs Paddle: pip install" in port("blend", *options, status=2)

"""`opframe check` finds a declaration that would give wrong values under a transform."""

import numpy as np
import pytest

import opframe
from opframe.testing import check_op
from opframe.tools.check.checker import check_kernels
from tests.interop.support import define

pytestmark = pytest.mark.usefixtures("scratch_registry")
SAMPLES = [{"x": [[1.0, 2, 4], [3, 7, 5]]}]


def define_checked(name, function, meta=lambda x: x, **fields):
    define(name, function, meta, inputs="x", reference=function, samples=SAMPLES, **fields)


def define_square(tangent):
    define_checked("square", np.square, backward="square_grad", batch={})
    fields = {"inputs": ["x", "out_grad"], "outputs": "x_grad", "tangent": tangent}
    define("square_grad", lambda x, g: 2 * x * g, lambda x, out_grad: x, **fields)


def test_it_says_what_it_tried():
    pytest.importorskip("torch")
    pytest.importorskip("jax")
    define_square(lambda xp, x, out_grad, x_tangent: 2 * x * x_tangent)
    (outcome,) = check_kernels("square", ["cpu"], (), 0, None)
    assert str(outcome).endswith("JAX's grad, JAX's jit, JAX's vmap, torch's grad, torch's vmap")


def test_a_wrong_tangent_is_found():
    pytest.importorskip("torch")
    define_square(lambda xp, x, out_grad, x_tangent: x * x_tangent)
    with pytest.raises(AssertionError, match="by the tangent of square_grad, the derivative"):
        check_op("square")


def test_an_axis_that_is_not_apart_is_found():
    define_checked("running", lambda x: x.cumsum(0), batch={"axis": -1})
    with pytest.raises(AssertionError, match="but the whole, not cut along axis 0, gives"):
        check_op("running")


def test_a_wrong_batch_function_is_found():
    pytest.importorskip("torch")
    define_checked("running", lambda x: x.cumsum(0), batch=lambda xp, x: xp.run("running", x))
    with pytest.raises(AssertionError, match=r"(?s)but a loop gives.*'s vmap"):
        check_op("running")


def test_results_that_do_not_add_up_are_found():
    def largest(x):
        return x.max(initial=0).reshape(1)

    define_checked("largest", largest, lambda x: opframe.TensorMeta([1], x.dtype), additive=True)
    with pytest.raises(AssertionError, match="but the whole, not cut along axis 0, gives"):
        check_op("largest")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"size": "length"}, r"size: must name an attribute \(k\), got 'length'"),
        ({"batch": {"axis": "dim"}}, "batch.axis: must name an attribute"),
        ({"batch": {"axis": 0, "rows": 0}}, "batch: give axis or rows, not both"),
        ({"batch": {"flattens": True}}, "batch.flattens: needs axis to name an attribute"),
        ({"batch": {"shared": ["y"]}}, r"batch.shared: must name inputs \(x\), got 'y'"),
        ({"batch": {"shared": ["x"]}}, "batch.shared: must leave an input"),
        ({"autocast": "half"}, "autocast: must be 'promote', 'float32' or 'lower'"),
        ({"additive": "never"}, "additive: must be true, false or a function"),
        ({"tangent": "add_n"}, "tangent: is for a backward op"),
    ],
)
def test_a_bad_key_is_refused_at_once(fields, message):
    with pytest.raises(opframe.OpError, match=f"^bad: {message}"):
        opframe.define_op("bad", inputs="x", attrs={"k": {"type": "int"}}, meta=np.copy, **fields)

import copy
import pickle

import numpy as np
import pytest

import opframe
from opframe.dispatch import replay

X = np.array([[7.0, 4.0, 7.0], [1.0, 1.0, 2.0]])


@pytest.mark.parametrize("mode", ["off", "always"])
def test_several_outputs_have_their_names(backend, mode):
    x = backend.tensor(X)
    with replay.using(mode):
        for _ in range(3):
            result = opframe.run("mode", x)
            assert (result.out.tolist(), result.indices.tolist()) == ([7, 1], [2, 1])
            assert isinstance(result, tuple)


def test_out_keeps_the_names():
    out = np.empty(2)
    assert opframe.run("mode", X, out=(out, None)).out is out


def test_opframe_ops_names_the_outputs_that_it_keeps():
    assert opframe.run("unique_consecutive", X, return_counts=True).index is None
    result = opframe.ops.unique_consecutive(X, return_counts=True)
    assert result._fields == ("out", "counts")
    assert result.counts.tolist() == [1, 1, 1, 2, 1]


def test_a_result_is_pickled_and_copied_with_its_names():
    result = opframe.run("mode", X)
    assert b"opframe.results" in pickle.dumps(result)
    for twin in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert type(twin) is type(result)
        assert twin.indices.tolist() == [2, 1]


def test_names_hold_under_autograd_and_in_compiled_code():
    torch = pytest.importorskip("torch")

    def function(x):
        runs = opframe.ops.unique_consecutive(x.detach(), return_inverse=True)
        return opframe.ops.mode(x), opframe.run("mode", x).out.sum() + runs.index.sum()

    for form in (function, torch.compile(function, backend="aot_eager")):
        result, total = form(torch.tensor(X, requires_grad=True))
        assert (result.indices.tolist(), total.item()) == ([2, 1], 8 + 13)


def test_an_output_may_be_asked_for_as_a_tuple_of_rows(scratch_registry):
    attrs, outputs = {"apart": {"type": "bool"}}, {"out": {"tuple_if": "apart"}}
    opframe.define_op("rows", inputs=["x"], attrs=attrs, outputs=outputs, meta=lambda x, apart: x)
    opframe.register_kernel("rows", "cpu", ["float64"])(lambda ctx, x, apart: x.data.copy())
    with replay.using("always"):
        for x in (X, X, opframe.to_tensor(X)):
            assert opframe.run("rows", x, False).shape == X.shape
            first, second = rows = opframe.run("rows", x, True)
            assert (type(rows), type(first), second.tolist()) == (tuple, type(x), [1, 1, 2])

"""Loaded ops as ordinary ones: their arguments, results and gradients."""

import gc
import runpy
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import opframe
from tests.support import assert_same

X = np.arange(6, dtype=np.float32).reshape(3, 2)
ATTRIBUTES = True, -3, 0.5, 0.1, 2**53 + 1, "é b", [1, 2], [], [-(2**63)], ["", "z"]


@pytest.fixture(autouse=True)
def names(load):
    return load("arguments.cc")


def test_it_gives_the_names_of_the_forward_ops(names):
    assert names[:4] == ["spell", "weighted", "accumulate", "cube"]
    assert {"cube_grad", "cube_grad_grad"} <= set(opframe.list_ops())


def test_every_type_of_attribute_arrives_whole(backend):
    text = backend.run("spell", X, *ATTRIBUTES).tobytes().decode()
    assert text == f"1 -3 0.5 0.10000000000000001 {2**53 + 1} é b 1 2 {-(2**63)}  z"


def test_names_become_pythons_and_attributes_are_checked():
    keys = ["flag", "count", "lambda_", "exact", "big", "word", "counts", "ratios", "bigs", "words"]
    given = dict(zip(keys, ATTRIBUTES, strict=True))
    assert opframe.ops.spell(X=X, **given).tobytes().startswith(b"1 -3 0.5")
    with pytest.raises(ValueError, match=r"spell: count must be less than .*2147483647"):
        opframe.run("spell", X, **given | {"count": 2**31})


def test_a_list_and_an_optional_input(backend):
    assert_same(backend.run("weighted", [X, X + 1], None, 2.0), 4 * X + 2)
    assert_same(backend.run("weighted", [X], X, 2.0), 3 * X)
    with pytest.raises(ValueError, match="weighted: bias must have the shape of xs"):
        backend.run("weighted", [X], X[0], 2.0)


def test_an_in_place_input_is_kept_unless_it_is_out(backend):
    x, y, other = (backend.tensor(X + i) for i in range(3))
    total, (negated,) = opframe.run("accumulate", x, y, [other])
    assert_same([t.numpy() for t in (total, negated, x, other)], [3 * X + 2, -X - 2, X, X + 2])
    assert opframe.run("accumulate", x, y, out=(x, None)) == (x, None)
    assert_same(x.numpy(), 3 * X + 2)


@pytest.mark.parametrize("first", ["x", "y"])
def test_out_may_be_an_input_that_the_kernel_still_reads(backend, first):
    arrays = {"x": backend.tensor(X + 1), "y": backend.tensor(X + 1)}
    opframe.run("accumulate", arrays[first], arrays["y"], out=(arrays["y"], None))
    assert_same(arrays["y"].numpy(), 3 * X + 3)


def test_results_share_no_memory_and_have_the_inferred_dtype(backend):
    x = backend.tensor(X)
    result = opframe.run("aliases", x, 2)
    assert len({x.ptr, *(tensor.ptr for tensor in result)}) == 5
    assert_same([t.numpy() for t in result], [X, X * 0 + 7, X * 0 + 7, np.full((2, 2), 7)])


@pytest.mark.parametrize("library", ["numpy", "torch", "jax.numpy"])
def test_neither_inputs_nor_results_are_copied(library):
    module = pytest.importorskip(library)
    with pytest.importorskip("jax").enable_x64() if "jax" in library else np.errstate():
        x = module.zeros(2, dtype=module.int64)
        out = opframe.run("addresses", x)
        assert type(out) is type(x)
        assert out.tolist() == [opframe.to_tensor(x).ptr, opframe.to_tensor(out).ptr]


def test_strided_and_empty_inputs(backend):
    strided = backend.tensor(X).data[::-1].T
    assert_same(opframe.to_tensor(opframe.run("cube", strided)).numpy(), X[::-1].T ** 3)
    assert_same(backend.run("cube", X[:0]), X[:0])


def test_a_static_tensor_outlives_its_call_and_no_other_does():
    x = X.copy()
    alive = weakref.ref(x)
    assert_same(opframe.run("previous", x), X * 0)
    del x
    gc.collect()
    assert alive() is None
    assert_same(opframe.run("previous", X * 2), X)


def test_threads_call_side_by_side():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: opframe.run("cube", X + i), range(200)))
    assert_same(results, [(X + i) ** 3 for i in range(200)])


def test_gradients(backend):
    torch = pytest.importorskip("torch")
    options = {"dtype": torch.float64, "device": backend.name, "requires_grad": True}
    a, b, c = (torch.linspace(1, end, 3, **options) for end in (2, 3, 4))
    check = torch.autograd.gradcheck
    assert check(lambda a, b, c: opframe.run("weighted", [a, b], c, 2.0), (a, b, c))
    assert check(lambda a: opframe.run("weighted", [a], None, 2.0), (a,))
    assert check(lambda a, b: opframe.run("accumulate", a, b).sum, (a, b))
    assert torch.autograd.gradgradcheck(lambda a: opframe.run("cube", a), (a,))


def test_it_is_compiled_like_any_op():
    torch = pytest.importorskip("torch")
    function = torch.compile(
        lambda x: opframe.run("cube", x) + 1, backend="aot_eager", fullgraph=True
    )
    for length in (2, 3):
        x = torch.full((length,), 2.0, requires_grad=True)
        function(x).sum().backward()
        assert x.grad.tolist() == [12] * length


def test_the_example(capsys):
    pytest.importorskip("torch")
    runpy.run_path(Path(__file__).parents[2] / "examples" / "paddle_source.py", run_name="__main__")
    assert "Loaded ['soft_clip']" in capsys.readouterr().out

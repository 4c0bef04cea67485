import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opframe
from tests.support import assert_same, reference

DTYPES = ["float16", "bfloat16", "float32", "float64", "int32", "int64", "complex64", "complex128"]


def draw(rng, count, n, dtype):
    values = rng.normal(0, 100, (count, n))
    return list((values + 1j * values[::-1] if "complex" in dtype else values).astype(dtype))


@pytest.mark.parametrize("n", [1, 300_001])
@pytest.mark.parametrize(
    ("dtype", "terms", "total"),
    [
        ("float16", [2048, 1, 1, 1, 1], 2052),
        ("float16", [60000, 60000, -60000], 60000),
        ("bfloat16", [256, 1, 1, 1, 1], 260),
        ("float16", [-0.0, -0.0, -0.0], -0.0),
        ("float32", [-0.0, -0.0, -0.0], -0.0),
        ("float32", [1e-40, 1e-40], 2 * np.float32(1e-40)),
        ("float32", [1e8, 1, -1e8, 1], 1),
        ("bool", [True, False, True], True),
        ("bool", [False, True, False], True),
        ("bool", [True] * 256, True),
        ("bool", [False, False], False),
        ("uint8", [200, 100, 1], 45),
        ("int16", [2**15 - 1, 1], -(2**15)),
        ("uint64", [2**64 - 1, 2], 1),
        ("int32", [2**31 - 1, 1], -(2**31)),
        ("int64", [2**63 - 1, 2], 1 - 2**63),
    ],
)
def test_order_rounding_and_wrapping(backend, n, dtype, terms, total):
    result = backend.run("add_n", [np.full(n, term, dtype) for term in terms])
    assert_same(result, np.full(n, total, dtype))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [37, 150_003])
def test_every_dtype(backend, dtype, n):
    backend.check("add_n", draw(np.random.default_rng(n), 5, n, dtype))


@given(
    seed=st.integers(0, 2**32),
    count=st.sampled_from([1, 2, 4, 5, 16, 17, 500, 501, 1001]),
    n=st.sampled_from([1, 129, 70_001, 140_001]),
    dtype=st.sampled_from(["bfloat16", "float32"]),
    offsets=st.booleans(),
)
def test_matches_the_reference(backend, seed, count, n, dtype, offsets):
    n = n if count < 500 else n % 1000
    values = draw(np.random.default_rng(seed), 1, n + 8 * count, dtype)[0]
    cuts = [slice(start, start + n) for start in range(0, 8 * count, 7 if offsets else 8)][:count]
    memory = backend.tensor(values).data
    result = opframe.run("add_n", [memory[cut] for cut in cuts])
    expected = reference("add_n", [values[cut] for cut in cuts])
    assert_same(opframe.to_tensor(result).numpy(), expected)


@pytest.mark.parametrize("count", [40, 600])
def test_many_long_inputs(cuda, count):
    a, b = map(cuda.tensor, np.arange(2 * 70_000, dtype="int32").reshape(2, -1))
    result = opframe.run("add_n", [a] * (count - 1) + [b]).numpy()
    assert_same(result, a.numpy() * (count - 1) + b.numpy())


@pytest.mark.parametrize("which", [0, 1, 8])
@pytest.mark.parametrize("n", [5, 300_001])
def test_out_may_be_any_input(backend, which, n):
    arrays = draw(np.random.default_rng(0), 9, n, "float32")
    expected = reference("add_n", arrays)
    tensors = list(map(backend.tensor, arrays))
    assert opframe.run("add_n", tensors, out=tensors[which]) is tensors[which]
    assert_same(tensors[which].numpy(), expected)


def test_a_bare_array_gives_a_copy(backend):
    x = backend.tensor([1.0, 2.0])
    total = opframe.run("add_n", x)
    assert total.tolist() == [1, 2]
    assert total.ptr != x.ptr


def test_inputs_with_no_elements_are_skipped(backend):
    assert_same(
        backend.run("add_n", [np.ones(0), np.ones(2), np.ones((0, 3)), np.ones(2)]), [2.0, 2]
    )
    assert_same(backend.run("add_n", [np.ones((0, 3))]), np.ones((0, 3)))


def test_each_gradient_is_out_grad(backend):
    inputs, out_grad = [np.ones(2), np.ones(0), np.ones(2)], np.array([3.0, 4.0])
    assert_same(backend.run("add_n_grad", inputs, out_grad), [out_grad, np.ones(0), out_grad])


def test_legacy_names(backend):
    out = backend.tensor([0.0])
    opframe.run("sum", X=[backend.tensor([1.0]), backend.tensor([2.0])], Out=out)
    assert out.tolist() == [3]


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ([], ValueError, "at least one array"),
        ([np.ones(2), np.ones(2, "float32")], TypeError, r"inputs\[1\] must be float64.* float32"),
        ([np.ones(2), np.ones(3)], ValueError, r"inputs\[1\] .* \(2,\), got \(3,\)"),
        ([np.ones(()), np.ones(1)], ValueError, "nothing is broadcast"),
    ],
)
def test_bad_inputs(backend, inputs, error, message):
    with pytest.raises(error, match=f"^add_n: .*{message}"):
        backend.run("add_n", inputs)


def test_out_must_not_partly_overlap_an_input(backend):
    memory = backend.tensor(np.arange(5.0)).data
    with pytest.raises(ValueError, match=r"add_n: out partly overlaps inputs\[0\]"):
        opframe.run("add_n", [memory[:4], memory[:4]], out=memory[1:])
    assert memory.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64", "complex64"])
def test_agrees_with_paddle(dtype):
    paddle = pytest.importorskip("paddle")
    arrays = draw(np.random.default_rng(0), 4, 100, dtype)
    theirs = paddle.add_n([paddle.to_tensor(array) for array in arrays])
    assert_same(opframe.run("add_n", arrays), theirs.numpy())


@pytest.mark.large
@pytest.mark.parametrize("offset", [0, 1])
def test_more_than_2_to_the_31_elements(cuda, offset):
    import cupy

    x = cupy.ones(2**31 + 9, "float16")[offset:]
    x[-2] = 5
    out = opframe.run("add_n", [x, x])
    assert out[-3:].tolist() == [2, 10, 2]
    assert (out[-3::-997].get() == 2).all()

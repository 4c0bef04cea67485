import numpy as np
import pytest

import opframe
from tests.kernels.arrangements import ARRANGEMENTS
from tests.support import assert_same

BY_TENSOR = "repeat_interleave_with_tensor_index"
X = np.array([[1, 2], [3, 4]])


def skewed_counts(kind, length):
    counts = np.random.default_rng(0).integers(0, 12, length)
    if kind == "one huge":
        counts[length // 3] = 300_000
    elif kind == "long gaps":
        counts[100:-3000], counts[-2000:] = 0, 0
    return counts


@pytest.mark.parametrize(
    ("x", "repeats", "axis", "expected"),
    [
        (X, 2, None, [1, 1, 2, 2, 3, 3, 4, 4]),
        (X, 2, 0, [[1, 2], [1, 2], [3, 4], [3, 4]]),
        (X, np.array([0, 3]), -1, [[2, 2, 2], [4, 4, 4]]),
        (X, np.int32([1, 0, 0, 2]), None, [1, 4, 4]),
        (X, np.array([0, 0]), 1, np.zeros((2, 0), int)),
        (X, 0, None, np.zeros(0, int)),
        (X, 0, 1, np.zeros((2, 0), int)),
        (X, np.array([2]), 0, [[1, 2], [1, 2], [3, 4], [3, 4]]),
        (X, np.uint8([2]), None, [1, 1, 2, 2, 3, 3, 4, 4]),
        (X, np.array([0]), 1, np.zeros((2, 0), int)),
        (X[:0], np.array([2]), 0, np.zeros((0, 2), int)),
        (np.array(5), 2, None, [5, 5]),
        (X[:0], 3, 1, np.zeros((0, 6), int)),
        (X[:0], np.array([1, 2]), 1, np.zeros((0, 3), int)),
        (X[:0], np.zeros(0, int), 0, np.zeros((0, 2), int)),
    ],
)
def test_examples(backend, x, repeats, axis, expected):
    assert_same(backend.run("repeat_interleave", x, repeats, axis), np.array(expected))


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64", "complex128"])
@pytest.mark.parametrize("shape", [(3001, 1), (50, 3), (9, 4), (3, 1000, 48)])
def test_rows_of_any_width(backend, dtype, shape):
    x = np.random.default_rng(0).integers(0, 250, shape).astype(dtype)
    backend.check("repeat_interleave", x, 3, -2)
    backend.check(BY_TENSOR, x, skewed_counts("even", shape[-2]) // 3, -2)


@pytest.mark.parametrize("kind", ["even", "one huge", "long gaps"])
@pytest.mark.parametrize("length", [1024, 4097, 60_000])
@pytest.mark.usefixtures("low_shared_memory")
def test_skewed_counts_forward_and_backward(backend, kind, length):
    x, counts = np.arange(length, dtype="float32"), skewed_counts(kind, length)
    out = backend.check(BY_TENSOR, x, counts)
    backend.check(BY_TENSOR, x, counts, output_size=len(out))
    backend.check(BY_TENSOR + "_grad", x, counts, out % 7)


@pytest.mark.parametrize("shape", [(20_000,), (2, 20_000, 3)])
@pytest.mark.parametrize("arrange", ARRANGEMENTS)
def test_any_order_of_the_counts(backend, arrange, shape):
    x = np.random.default_rng(0).integers(99, size=shape).astype("float32")
    counts, axis = arrange(20_000, 6) ** 2, x.ndim // 2
    out = backend.check(BY_TENSOR, x, counts, axis)
    backend.check(BY_TENSOR + "_grad", x, counts, out, axis)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "uint32"])
def test_counts_add_up_past_what_their_type_holds(backend, dtype):
    backend.check(BY_TENSOR, np.arange(5000), np.resize(np.array([127, 0, 90], dtype), 5000))


@pytest.mark.parametrize("count", [0, 3, 20])
def test_one_count_for_all_slices_forward_and_backward(backend, count):
    x, counts = np.arange(24, dtype="float32").reshape(2, 3, 4), np.array([count])
    out = backend.check(BY_TENSOR, x, counts, 1, output_size=3 * count)
    assert_same(backend.run(BY_TENSOR + "_grad", x, counts, out, 1), x * count)


@pytest.mark.parametrize("repeats", [0, 1, 3, 2500])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_the_gradient_sums_the_copies(backend, repeats, axis):
    x = np.zeros((5, 3, 4), "float32")
    counts = np.arange(x.size if axis is None else x.shape[axis]) * repeats % 2999
    for op, times in (("repeat_interleave_grad", repeats), (BY_TENSOR + "_grad", counts)):
        shape = np.repeat(x, times, axis).shape
        out_grad = np.random.default_rng(0).integers(-9, 9, shape).astype("float32")
        backend.check(op, x, out_grad=out_grad, repeats=times, axis=axis)


@pytest.mark.parametrize(
    ("repeats", "attrs", "error", "message"),
    [
        (-1, {}, ValueError, "repeats must be greater"),
        (2, {"axis": 2}, ValueError, r"axis must be None or in \[-2, 2\)"),
        (2, {"output_size": 7}, ValueError, "output_size must be None or 8, got 7"),
        (2**62, {}, MemoryError, "needs"),
        (np.array([2, 1, 1]), {"axis": 0}, ValueError, r"must have shape \(2,\) or \(1,\)"),
        (np.array([-2]), {}, opframe.DataError, "holds -2"),
        (np.array([2]), {"output_size": 7}, ValueError, "all 4 slices, .* multiple .* got 7"),
        (np.array([2]), {"output_size": 12}, opframe.DataError, "holds 2, but the output has 3"),
        (np.array([2**39]), {}, MemoryError, "fits in no memory"),
        (np.uint64([1, 2**64 - 1]), {"axis": 0}, opframe.DataError, f"holds {2**64 - 1}, which"),
        (np.int8([1, -7]), {"axis": 0}, opframe.DataError, "holds -7"),
        (np.array([1.0, 2.0]), {"axis": 0}, TypeError, "int32, int64"),
        (np.array([1, -7]), {"axis": 0}, opframe.DataError, "holds -7"),
        (np.array([1, 2]), {"axis": 0, "output_size": 4}, opframe.DataError, "adds up to 3"),
        (np.array([1, 10**11]), {"axis": 0}, MemoryError, "needs"),
        (np.full(4, 2**62), {}, MemoryError, "fits in no memory"),
    ],
)
def test_errors(backend, repeats, attrs, error, message):
    with pytest.raises(error, match=message):
        backend.run("repeat_interleave", X, repeats, **attrs)


@pytest.mark.parametrize("counts", [[0, 0, 0], [9000, 1, 1], [2**63 - 1] * 3, [-5, 2, -(2**63)]])
@pytest.mark.parametrize("shape", [(3,), (3, 2)])
def test_deferred_bad_counts_give_only_values_of_x(backend, counts, shape):
    x = np.full(shape, 7.0)
    with pytest.raises(opframe.DataError), opframe.deferred_checks():
        out = backend.run(BY_TENSOR, x, np.array(counts), 0, output_size=2000)
        x_grad = backend.run(BY_TENSOR + "_grad", x, np.array(counts), out, 0)
    assert_same(out, np.full((2000, *shape[1:]), 7.0))
    assert x_grad.sum() == out.sum()


@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize("by_tensor", [False, True])
def test_values_and_gradients_are_paddles(axis, by_tensor):
    paddle = pytest.importorskip("paddle")
    x = np.random.default_rng(0).normal(size=(6, 5))
    repeats = skewed_counts("even", x.size if axis is None else x.shape[axis]) if by_tensor else 3
    theirs = paddle.to_tensor(x, stop_gradient=False)
    out = paddle.repeat_interleave(theirs, paddle.to_tensor(repeats) if by_tensor else 3, axis)
    assert_same(opframe.run("repeat_interleave", x, repeats, axis), out.numpy())
    out.backward(out.detach())
    op = f"{BY_TENSOR if by_tensor else 'repeat_interleave'}_grad"
    x_grad = opframe.run(op, x, out_grad=out.numpy(), repeats=repeats, axis=axis)
    assert_same(x_grad, theirs.grad.numpy(), rtol=1e-12)


@pytest.mark.large
def test_more_than_2_to_the_32_outputs(cuda):
    import cupy

    x = cupy.array([1, 2, 3], "uint8")
    for repeats, edge in ((2**31 + 1, 2**32 + 2), (cupy.array([1, 2**32, 2]), 2**32 + 1)):
        out = opframe.run("repeat_interleave", x, repeats)
        assert [int(out[i]) for i in (0, edge - 1, edge, -1)] == [1, 2, 3, 3]
        del out
    out_grad = cupy.zeros(2**32 + 2, "float16")
    out_grad[2**31 : 2**31 + 4] = 1
    x_grad = opframe.run("repeat_interleave_grad", cupy.zeros(2, "float16"), out_grad, 2**31 + 1)
    assert x_grad.tolist() == [1, 3]

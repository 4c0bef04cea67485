"""What topk and kthvalue mean, on every backend."""

import numpy as np
import pytest

import opframe
from tests.kernels.selecting import DTYPES, INF, NAN, bits, extremes, f32, orders
from tests.support import assert_same, reference


@pytest.mark.parametrize(
    ("row", "k", "largest", "expected"),
    [
        ([3, 7, 7, 1, 7], 2, True, [1, 2]),
        ([2, NAN, 9, INF, NAN], 3, True, [1, 4, 3]),
        ([-INF, -INF, 4, -INF], 3, True, [2, 0, 1]),
        ([-NAN, 2, NAN, 1, 1], 4, False, [3, 4, 1, 0]),
        ([-0.0, 0.0, -1, -0.0], 3, True, [0, 1, 3]),
        ([0.0, -0.0, 1], 1, False, [0]),
    ],
)
def test_the_earlier_of_equal_values_wins(backend, row, k, largest, expected):
    out, indices = backend.run("topk", f32(row), k, largest=largest)
    assert_same(indices, np.array(expected, np.int64))
    assert_same(bits(out), bits(f32(row))[expected])


@pytest.mark.parametrize(
    ("row", "k", "expected"),
    [([NAN, 3, 1, NAN, 2], 3, 1), ([5, 5, 5], 3, 0), ([1, -NAN, NAN], 3, 1), ([0.0, -0.0], 1, 0)],
)
def test_kthvalue_gives_the_first_position_of_its_value(backend, row, k, expected):
    out, index = backend.run("kthvalue", f32(row), k)
    assert_same(index, np.array(expected, np.int64))
    assert_same(bits(out), bits(f32(row))[expected])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("length", [45, 333])
def test_results_hold_the_bits_found_at_their_indices(backend, dtype, length):
    x = np.random.default_rng(0).choice(extremes(dtype), (9, length))
    for largest in (True, False):
        out, indices = backend.check("topk", x, 30, largest=largest)
        assert_same(bits(out), bits(np.take_along_axis(x, indices, 1)))
    for k in (1, 20, length):
        out, indices = backend.check("kthvalue", x, k, keepdim=True)
        assert_same(bits(out), bits(np.take_along_axis(x, indices, 1)))


@pytest.mark.parametrize("length", [1, 17, 300, 5003])
def test_rows_in_any_order_and_any_k(backend, length):
    x = orders(length)
    for k in {1, min(length, 9), length // 3 + 1, length}:
        backend.check("topk", x, k, largest=k % 2 == 1)
        backend.check("kthvalue", x, k)


@pytest.mark.parametrize("axis", [0, 1, 2, -2, None])
def test_any_axis(backend, axis):
    x = f32(np.random.default_rng(0).integers(30, size=(6, 70, 19)))
    backend.check("topk", x, 5, axis)
    backend.check("kthvalue", x, 5, axis)
    backend.check("kthvalue", x, 5, axis, keepdim=True)


@pytest.mark.parametrize(("length", "k"), [(40, 7), (3000, 500)])
def test_unsorted_gives_the_same_elements(backend, length, k):
    x = orders(length)
    out, indices = backend.run("topk", x, k, sorted=False)
    assert_same(np.sort(indices), np.sort(reference("topk", x, k)[1]))
    assert_same(out, np.take_along_axis(x, indices, 1))


@pytest.mark.parametrize(
    ("shape", "k", "expected"),
    [((2, 3), 0, (2, 0)), ((2, 0), 0, (2, 0)), ((0, 3), 2, (0, 2)), ((), 1, ()), ((), 0, (0,))],
)
def test_empty_and_0d_shapes(backend, shape, k, expected):
    result = backend.run("topk", np.ones(shape, np.float32), k)
    assert_same(result, (np.ones(expected, np.float32), np.zeros(expected, np.int64)))


def test_results_are_named():
    assert opframe.ops.topk(f32([1, 3, 2]), 2).indices.tolist() == [1, 2]
    assert opframe.ops.kthvalue(f32([1, 3, 2]), 2).out == 2


@pytest.mark.parametrize(
    ("op", "shape", "arguments", "message"),
    [
        ("topk", (2, 0), (1,), r"topk: k must be in \[0, 0\] .* shape \(2, 0\), got 1"),
        ("topk", (2, 3), (3, 0), r"topk: k must be in \[0, 2\] for axis 0 .* got 3"),
        ("topk", (2, 3), (-1,), r"topk: .*k.* 0.*-1"),
        ("topk", (2, 3), (1, 2), r"topk: axis must be in \[-2, 2\) .* got 2"),
        ("kthvalue", (3,), (4,), r"kthvalue: k must be in \[1, 3\] .* got 4"),
        ("kthvalue", (3,), (0,), r"kthvalue: .*k.* 1.*0"),
        ("kthvalue", (2, 0), (1,), r"kthvalue: axis -1 of x must not be empty, got shape \(2, 0\)"),
    ],
)
def test_bad_arguments_are_refused(backend, op, shape, arguments, message):
    with pytest.raises(ValueError, match=message):
        backend.run(op, np.ones(shape, np.float32), *arguments)


def test_complex_numbers_have_no_order(backend):
    with pytest.raises(TypeError, match=r"topk.*complex64"):
        backend.run("topk", np.ones(3, np.complex64), 1)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("library", ["torch", "paddle"])
def test_distinct_values_agree_with(library, axis):
    module = pytest.importorskip(library)
    x = f32(np.random.default_rng(0).permutation(8 * 90 * 11).reshape(8, 90, 11))
    theirs = module.from_numpy(x) if library == "torch" else module.to_tensor(x, place="cpu")
    for op, last in [("topk", True), ("topk", False), ("kthvalue", True), ("kthvalue", False)]:
        expected = getattr(module, op)(theirs, 6, axis, last)
        assert_same(opframe.run(op, x, 6, axis, last), [part.numpy() for part in expected])

"""bincount and histogram along an axis, and bincount's gradient."""

import numpy as np
import pytest

import opframe
from opframe.kernels.common.batches import BATCH
from tests.support import assert_same

ROWS = np.array([[2, 2, 0], [1, 0, 1]])
# Many short rows, rows in parts, columns, few columns in parts, and a middle axis.
SHAPES = [
    ((700, 3), 1),
    ((37, 1001), -1),
    ((2, BATCH + 9), 1),
    ((300, 70), 0),
    ((2, 90_003, 3), 1),
    ((5, 33, 7), 1),
    ((1, 500, 1), 1),
]
every_shape = pytest.mark.parametrize(("shape", "axis"), SHAPES)


def draw(shape, bins, dtype="int64"):
    return np.random.default_rng(bins).integers(0, bins, shape).astype(dtype)


def test_each_row_is_counted_apart(backend):
    counts = np.array([[1, 0, 2], [1, 2, 0]])
    assert_same(backend.run("bincount", ROWS, axis=1), counts)
    assert_same(backend.run("bincount", ROWS.T, axis=0), counts.T)
    assert_same(backend.run("histogram", ROWS, bins=3, min=0, max=3, axis=1), counts)


def test_each_row_has_its_own_range_and_density(backend):
    x = np.float32([[0, 1, 4], [10, 30, 30], [7, 7, np.nan], [np.nan] * 3])
    assert backend.check("histogram", x, bins=2, axis=1).tolist() == [
        [2, 1],
        [1, 2],
        [0, 2],
        [0, 0],
    ]
    density = backend.run("histogram", x[:3], bins=2, axis=1, density=True)
    assert_same(density, np.float32([[1 / 3, 1 / 6], [1 / 30, 1 / 15], [0, 1]]))


@every_shape
@pytest.mark.parametrize("dtype", ["uint8", "int64"])
def test_bincount_along_any_axis(backend, shape, axis, dtype):
    x = draw(shape, 41, dtype)
    backend.check("bincount", x, axis=axis)
    backend.check("bincount", x // 40, axis=axis, length=3)


@every_shape
@pytest.mark.parametrize("weights", ["float32", "int64"])
def test_weights_along_any_axis(backend, shape, axis, weights):
    x, weights = draw(shape, 41), draw(shape, 99, weights) - 50
    backend.check("bincount", x, weights, axis=axis, minlength=50)
    backend.check("bincount", x // 39, weights, axis=axis, length=2, deterministic=True)


@pytest.mark.parametrize(
    ("shape", "axis"), [((3, 900), 1), ((3, 40_000), 1), ((900, 5), 0), ((40_000, 2), 0)]
)
@pytest.mark.parametrize("bins", [5000, 30_000, BATCH + 1])
def test_more_bins_than_a_block_holds(backend, low_shared_memory, shape, axis, bins):
    x = draw(shape, bins)
    backend.check("bincount", x, axis=axis, length=bins)
    backend.check("bincount", x, np.float32(x % 5), axis=axis)
    counts = backend.run("histogram", x, bins=bins, min=0, max=bins, axis=axis)
    assert_same(counts, backend.run("bincount", x, axis=axis, length=bins))


@every_shape
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_histogram_along_any_axis(backend, shape, axis, dtype):
    x = np.random.default_rng(0).normal(0, 20, shape).round(1).astype(dtype)
    backend.check("histogram", x, bins=10, min=-30, max=20, axis=axis)
    backend.check("histogram", x, bins=33, axis=axis)
    weight = draw(shape, 9, "float32") + 1
    backend.check("histogram", x, weight, bins=7, axis=axis, density=True, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "float64"])
def test_rows_that_span_their_whole_type(backend, dtype):
    info = np.finfo(dtype) if dtype == "float64" else np.iinfo(dtype)
    x = np.array([[info.min, info.max // 2, info.max], [info.max] * 3, [0, 1, 3]], dtype)
    backend.check("histogram", x, bins=3, axis=1)


def test_deterministic_rows_repeat_their_bits(backend, monkeypatch):
    x = draw((3, 50_000), 5)
    weights = np.random.default_rng(0).lognormal(0, 9, x.shape)
    first = backend.check("bincount", x, weights, axis=1, deterministic=True, rtol=1e-12)
    for threads in (1, 3):
        monkeypatch.setenv("OPFRAME_NUM_THREADS", str(threads))
        assert_same(backend.run("bincount", x, weights, axis=1, deterministic=True), first)


@pytest.mark.parametrize(
    ("shape", "axis", "expected"), [((0, 3), 1, (0, 2)), ((0, 3), 0, (2, 3)), ((2, 0), 1, (2, 2))]
)
def test_empty_rows_and_no_rows(backend, shape, axis, expected):
    x, zeros = np.zeros(shape, "int32"), np.zeros(expected, "int64")
    assert_same(backend.run("bincount", x, minlength=2, axis=axis), zeros)
    assert_same(backend.run("bincount", x, length=2, axis=axis), zeros)
    assert_same(backend.run("histogram", x, bins=2, axis=axis), zeros)


@pytest.mark.parametrize(("value", "length"), [(-1, None), (-1, 3), (3, 3), (0, 0)])
@pytest.mark.parametrize("deterministic", [None, False, True])
def test_an_id_outside_its_row_is_named_and_lands_in_no_other(
    backend, value, length, deterministic
):
    x = np.array([[0, value], [0, 0]])
    weights = None if deterministic is None else np.ones(x.shape, "float32")
    attrs = {"length": length, "axis": 1, "deterministic": bool(deterministic)}
    with pytest.raises(opframe.DataError, match=f"got {value}$"), opframe.deferred_checks():
        out = backend.run("bincount", x, weights, **attrs)
    if length:
        assert out.tolist() == [[1, 0, 0], [2, 0, 0]]


@pytest.mark.parametrize("value", [-1, 3])
def test_an_id_outside_a_long_column_is_named(backend, value):
    x = draw((BATCH, 2), 3)
    x[-9, 0] = value
    with pytest.raises(opframe.DataError, match=f"got {value}$"):
        backend.run("bincount", x, length=3, axis=0)


def test_few_ids_for_a_large_output_are_checked_ahead_of_the_count(cuda):
    x = draw((70, 300), 32_000)
    for _ in range(2):  # The second time, the verdict has been used before.
        cuda.check("bincount", x, axis=1, length=32_000)
        with pytest.raises(opframe.DataError, match=r"got 32000$"):
            cuda.run("bincount", np.where(x == x[-1, -1], 32_000, x), axis=1, length=32_000)


def test_bad_arguments_along_an_axis(backend):
    with pytest.raises(ValueError, match=r"bincount: axis must be None or in \[-2, 2\).* got 2"):
        backend.run("bincount", ROWS, axis=2)
    with pytest.raises(ValueError, match=r"histogram: axis .* for input of shape \(2, 3\), got -3"):
        backend.run("histogram", ROWS, axis=-3)
    with pytest.raises(MemoryError, match=f"the value {10**12} in x"):
        backend.run("bincount", np.array([[1], [10**12]]), axis=1)
    with pytest.raises(opframe.DataError, match="holds an infinity"):
        backend.run("histogram", np.float32([[1, 2], [1, np.inf]]), axis=1)


def test_a_weight_gets_the_gradient_of_its_bin(backend):
    x, weights = np.array([1, 0, 1]), np.zeros(3, "float16")
    assert_same(backend.run("bincount_grad", x, weights, np.float32([5, 7])), np.float16([7, 5, 7]))


@every_shape
def test_the_gradient_along_any_axis(backend, shape, axis):
    x, weights = draw(shape, 41, "uint8"), np.zeros(shape, "float32")
    out_grad = draw((*shape[:axis], 41, *shape[axis:][1:]), 999, "float32")
    backend.check("bincount_grad", x, weights, out_grad, axis)


def test_the_gradient_checks_its_ids_and_out_grad(backend):
    x, weights = np.array([1, 2]), np.zeros(2, "float32")
    with pytest.raises(opframe.DataError, match=r"\[0, 2\), the bins of out_grad, got 2$"):
        backend.run("bincount_grad", x, weights, weights)
    with pytest.raises(TypeError, match="out_grad must have dtype float32, got float64"):
        backend.run("bincount_grad", x, weights, np.zeros(3))


def test_torch_finds_the_gradient(backend):
    torch = pytest.importorskip("torch")
    weights = torch.ones(3, device=backend.name, requires_grad=True)
    out = opframe.run("bincount", torch.tensor([1, 0, 1], device=backend.name), weights)
    out.backward(out.new_tensor([5, 7]))
    assert weights.grad.tolist() == [7, 5, 7]


@pytest.mark.large
def test_rows_past_2_to_the_32_elements(cuda):
    import cupy

    n = 2**31 + 3
    x = cupy.ones((2, n), "uint8")
    x[1, -1] = 2
    counts = [[0, n, 0], [0, n - 1, 1]]
    assert opframe.run("bincount", x, axis=1).tolist() == counts
    assert opframe.run("histogram", x, bins=3, min=0, max=3, axis=1).tolist() == counts
    assert opframe.run("bincount", x.reshape(n, 2), axis=0).T.tolist() == counts


@pytest.mark.large
def test_the_gradient_of_more_than_2_to_the_31_weights(cuda):
    import cupy

    x = cupy.ones((2, 2**30 + 3), "uint8")
    x[1, -1] = 2
    weights = cupy.broadcast_to(cupy.zeros(1, "float16"), x.shape)
    out_grad = cupy.array([[1, 2, 3], [4, 5, 6]], "float32")
    grad = opframe.run("bincount_grad", x, weights, out_grad, 1)
    assert grad[:, -2:].tolist() == [[2, 2], [5, 6]]

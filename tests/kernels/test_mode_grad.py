import ml_dtypes
import numpy as np
import pytest

import opframe
from opframe.kernels.mode.cuda_grad import BAND, MAX_TILED_COLUMNS
from tests.support import assert_same, reference

DTYPES = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64, np.int32, np.int64]
SHAPES = [
    (5000, 1, 1),
    (3001, 3, 1),
    (3, 20_001, 1),
    (70, 45, 3),
    (2, 301, MAX_TILED_COLUMNS),
    (2, BAND, MAX_TILED_COLUMNS + 1),
    (3, BAND + 1, MAX_TILED_COLUMNS + 8),
    (0, 4, 2),
    (2, 4, 0),
]


def random_call(shape, dtype):
    """x, indices and out_grad for a mode along axis 1."""
    rng = np.random.default_rng(shape)
    reduced = shape[0], shape[2]
    out_grad = rng.normal(0, 100, reduced).astype(dtype)
    return np.ones(shape, dtype), rng.integers(0, shape[1], reduced), out_grad


def test_the_gradient_goes_to_the_index_with_its_bits(backend):
    x, out_grad = np.ones((2, 3), np.float32), np.array([np.nan, -0.0], np.float32)
    x_grad = backend.run("mode_grad", x, np.array([2, 0]), out_grad)
    assert_same(x_grad, np.array([[0, 0, np.nan], [-0.0, 0, 0]], np.float32))


def test_a_0d_input_gets_out_grad(backend):
    x_grad = backend.run("mode_grad", np.array(5.0), np.array(0), np.array(3.0))
    assert_same(x_grad, np.array(3.0))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_layout_matches_the_reference(backend, dtype):
    for shape in SHAPES:
        x, indices, out_grad = random_call(shape, dtype)
        backend.check("mode_grad", x, indices, out_grad, axis=1)
        backend.check("mode_grad", x, indices[:, None], out_grad[:, None], axis=-2, keepdim=True)


@pytest.mark.parametrize("shape", [(3001, 3, 1), (3, 5, MAX_TILED_COLUMNS + 8)])
def test_an_unaligned_out_is_filled_and_no_more(cuda, shape):
    import cupy

    arrays = random_call(shape, np.float32)
    buffer = cupy.full(arrays[0].size + 2, 9, np.float32)
    out = buffer[1:-1].reshape(shape)
    opframe.run("mode_grad", *map(cupy.asarray, arrays), axis=1, out=out)
    expected = reference("mode_grad", *arrays, axis=1)
    assert_same(buffer.get(), np.pad(expected.ravel(), 1, constant_values=9))


@pytest.mark.parametrize("index", [-1, 4, 2**32, -(2**63)])
@pytest.mark.parametrize("inner", [1, 3, MAX_TILED_COLUMNS + 8])
def test_an_index_out_of_range_is_an_error(backend, inner, index):
    x, indices, out_grad = random_call((50, 4, inner), np.float32)
    indices[37, -1] = index
    with pytest.raises(ValueError, match=rf"mode_grad: indices holds {index}, outside \[0, 4\)"):
        backend.run("mode_grad", x, indices, out_grad, axis=1)


def test_a_deferred_bad_index_writes_nothing(backend):
    arrays = np.ones((3, 2)), np.array([1, 2, 0]), np.array([5.0, 6.0, 7.0])
    with pytest.raises(ValueError, match="holds 2"), opframe.deferred_checks():
        x_grad = opframe.run("mode_grad", *map(backend.tensor, arrays))
    assert x_grad.numpy().tolist() == [[0, 5], [0, 0], [7, 0]]


@pytest.mark.parametrize(
    ("indices", "out_grad", "error", "message"),
    [
        (np.zeros(3, int), np.ones(2), ValueError, r"indices must have shape \(2,\) .* got \(3,\)"),
        (np.zeros(2, int), np.ones((2, 1)), ValueError, r"out_grad must have shape \(2,\)"),
        (np.zeros(2, int), np.ones(2, np.float32), TypeError, "dtype of x, float64, got float32"),
    ],
)
def test_arguments_must_match_x(backend, indices, out_grad, error, message):
    with pytest.raises(error, match=message):
        backend.run("mode_grad", np.ones((2, 3)), indices, out_grad)


@pytest.mark.parametrize("axis", [0, 1])
def test_the_gradient_agrees_with_paddle(backend, axis):
    paddle = pytest.importorskip("paddle")
    x = np.random.default_rng(0).integers(0, 4, (9, 12)).astype(np.float32)
    theirs = paddle.to_tensor(x, stop_gradient=False)
    out, indices = paddle.mode(theirs, axis)
    out_grad = np.arange(1, out.shape[0] + 1, dtype=np.float32)
    out.backward(paddle.to_tensor(out_grad))
    assert_same(backend.run("mode_grad", x, indices.numpy(), out_grad, axis), theirs.grad.numpy())


@pytest.mark.large
@pytest.mark.parametrize("axis", [0, 1])
def test_more_than_2_to_the_31_elements(cuda, axis):
    import cupy

    rows, length = 2**25 + 8, 64
    x = cupy.full((rows, length) if axis else (length, rows), 9, np.float16)
    x_grad, indices = x.copy(), cupy.arange(rows) % length
    opframe.run("mode_grad", x, indices, cupy.ones(rows, np.float16), axis, out=x_grad)
    expected = np.eye(length, dtype=np.float16)[indices[::-997].get()]
    assert_same((x_grad if axis else x_grad.T)[::-997].get(), expected)

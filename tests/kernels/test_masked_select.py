import numpy as np
import pytest

import opframe
from opframe.kernels.common.dtypes import MOVABLE
from tests.support import assert_same, reference

BROADCASTS = [
    ((300, 70), (70,)),
    ((300, 70), (300, 1)),
    ((70,), (300, 70)),
    ((300, 1), (300, 70)),
    ((3, 1), (3, 9000)),
    ((3,), (9000, 3)),
    ((9000, 1), (3,)),
    ((), (40_000,)),
    ((40_000,), ()),
    ((5, 1, 7, 1, 6), (11, 1, 13, 6)),
    ((1, 50), (50,)),
]


def flags(shape, density=0.5):
    return np.asarray(np.random.default_rng(1).random(shape) < density)


def numbered(shape, dtype="float32"):
    return np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)


def check_both_ways(backend, x, mask):
    out = backend.check("masked_select", x, mask)
    backend.check("masked_select_grad", x, mask, (out.real % 7 + 1).astype(x.dtype))


def test_example(backend):
    x, mask = np.float32([1, 2]), np.array([[True, False], [True, True]])
    assert_same(backend.run("masked_select", x, mask), np.float32([1, 1, 2]))
    assert_same(backend.run("masked_select_grad", x, mask, np.ones(3, "float32")), x[::-1])


@pytest.mark.parametrize("n", [0, 1, 33, 1024, 2049, 16_384, 16_385, 270_001])
@pytest.mark.parametrize("density", [0, 0.001, 0.5, 1])
def test_any_length_and_density(compacting, n, density):
    check_both_ways(compacting, numbered(n), flags(n, density))


@pytest.mark.parametrize(("shape", "mask_shape"), BROADCASTS)
def test_either_input_is_broadcast(backend, shape, mask_shape):
    check_both_ways(backend, numbered(shape), flags(mask_shape, 0.6))


@pytest.mark.parametrize("dtype", MOVABLE)
def test_elements_keep_their_bits(compacting, dtype):
    bits = np.random.default_rng(0).integers(256, size=(3000, np.dtype(dtype).itemsize), dtype="u1")
    out = compacting.run("masked_select", bits.view(dtype).reshape(-1), flags(3000))
    assert out.dtype == dtype and out.tobytes() == bits[flags(3000)].tobytes()


def test_any_byte_of_a_mask_but_zero_is_true(compacting):
    mask = np.resize(np.arange(256, dtype="uint8"), 20_000)
    x = numbered(20_000)
    assert_same(compacting.run("masked_select", x, mask.view(bool)), x[mask != 0])


def test_views_are_read_where_they_lie(backend):
    x, mask = numbered((150, 260)), flags((130, 150))
    on_device = backend.tensor(x).data[::-1, ::2], backend.tensor(mask).data.T
    out = opframe.to_tensor(opframe.run("masked_select", *on_device)).numpy()
    assert_same(out, reference("masked_select", x[::-1, ::2], mask.T))


@pytest.mark.parametrize(
    ("dtype", "grads", "expected"),
    [
        ("float16", [1] * 3000, 3000),
        ("float32", [1e8, 1, -1e8], 1),
        ("float16", [2048, 1, 2**-20], 2050),
        ("complex64", [1e8j, 2 + 1j, -1e8j], 2 + 1j),
    ],
)
def test_a_broadcast_gradient_is_rounded_once(backend, dtype, grads, expected):
    arguments = np.ones(1, dtype), np.ones(len(grads), bool), np.array(grads, dtype)
    assert_same(backend.run("masked_select_grad", *arguments), np.array([expected], dtype))


@pytest.mark.parametrize("shape", [(3,), (1,)])
@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_gradient_of_the_wrong_length_is_an_error_in_the_data(backend, shape, count):
    with pytest.raises(ValueError, match=f"out_grad has {count} elements, but mask selects 2"):
        backend.run("masked_select_grad", np.ones(shape), np.array([1, 0, 1], bool), np.ones(count))
        opframe.synchronize()


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"broadcast with x of shape \(2, 3\), got shape \(2,\)"):
        opframe.run("masked_select", np.ones((2, 3)), np.ones(2, bool))
    with pytest.raises(TypeError, match=r"mask.*bool.*uint8"):
        opframe.run("masked_select", np.ones(2), np.ones(2, "uint8"))


@pytest.mark.parametrize(("shape", "mask_shape"), [((4, 5), (4, 5)), ((4, 1), (5,)), ((), (6,))])
def test_values_and_gradients_are_torchs(shape, mask_shape):
    torch = pytest.importorskip("torch")
    x = torch.tensor(numbered(shape, "float64") + 1, requires_grad=True)
    mask = torch.tensor(flags(mask_shape))
    ours, theirs = opframe.run("masked_select", x, mask), x.masked_select(mask)
    assert torch.equal(ours, theirs)
    assert torch.equal(*(torch.autograd.grad(out.square().sum(), x)[0] for out in (ours, theirs)))


@pytest.mark.parametrize(("shape", "mask_shape"), [((4, 5), (4, 5)), ((4, 1), (3, 1, 5))])
def test_values_are_paddles(shape, mask_shape):
    paddle = pytest.importorskip("paddle")
    x, mask = numbered(shape), flags(mask_shape)
    expected = paddle.masked_select(paddle.to_tensor(x), paddle.to_tensor(mask))
    assert_same(opframe.ops.masked_select(x, mask), expected.numpy())


@pytest.mark.large
def test_more_than_2_to_the_32_elements(cuda):
    import cupy

    mask = cupy.zeros((2**29 + 1, 8), "bool")
    mask[0, 3] = mask[-1, 3] = mask[-1, 7] = True
    row = cupy.arange(8, dtype="float16")
    assert opframe.run("masked_select", row, mask).tolist() == [3, 3, 7]
    grad = opframe.run("masked_select_grad", row, mask, cupy.array([1, 2, 4], "float16"))
    assert grad.tolist() == [0, 0, 0, 3, 0, 0, 0, 4]
    out = opframe.run("masked_select", mask[2**28 :], cupy.ones(8, "bool"))
    assert out.size == 2**31 + 8 and out[-8:].tolist() == mask[-1].tolist()

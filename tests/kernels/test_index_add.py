import math

import numpy as np
import pytest

import opframe
from opframe.kernels.common.dtypes import INTEGERS, SUMMABLE
from opframe.kernels.common.sort import cuda as sort
from tests.kernels.arrangements import ARRANGEMENTS
from tests.support import assert_same, reference

NAN, INF = np.nan, np.inf
f16, f32 = np.float16, np.float32


def whole_numbers(shape, dtype="float32", seed=1):
    """Their sums are exact in any order."""
    return np.random.default_rng(seed).integers(-99, 99, shape).astype(dtype)


def some_ids(kind, length, slots):
    rng = np.random.default_rng(0)
    if kind == "zipf":
        return (rng.zipf(1.2, length) * 7919) % slots
    return rng.integers(-slots, slots, length) if kind == "uniform" else np.full(length, slots - 1)


def inputs(shape, axis, index, dtype="float32"):
    sliced = (*shape[:axis], len(index), *shape[axis + 1 :])
    return whole_numbers(shape, dtype), index, whole_numbers(sliced, dtype, 2), axis


EXAMPLES = [
    (f32([0]), [0, 0, 0], f32([1e8, 1, -1e8]), 1, [1]),
    (f16([0]), [0] * 3000, np.ones(3000, f16), 1, [3000]),
    (f32([2**24]), [0] * 4, np.ones(4, f32), 1, [16777220]),
    (f32([1, 2, 3]), [-1, 0, -3], f32([10, 20, 30]), 0.5, [26, 2, 8]),
    (f16([2048]), [0, 0], f16([1, 2**-24]), 1, [2050]),
    (f32([3e38]), [0, 0], f32([3e38, -3e38]), 1, [3e38]),
    (f32([0, 0]), [0, 0, 1], f32([1e-45, 1e-45, 1e38]), 1, [3e-45, 1e38]),
    (
        f32([1, 1, 1, INF]),
        [0, 1, 1, 2, 3],
        f32([INF, INF, -INF, NAN, 1]),
        -1,
        [-INF, NAN, NAN, INF],
    ),
    (f32([-0.0] * 4), [0, 1, 2, 2], f32([-0.0, 0, 1, -1]), 1, [-0.0, 0, 0, -0.0]),
    (f32([-0.0] * 2), [0, 1], f32([-0.0, 0]), -1, [0, -0.0]),
    (f32([1, 1]), [0, 1], f32([INF, 5]), 0, [NAN, 1]),
    (np.array([0.0, 0]), [0, 0, 1], np.array([5e-324, 5e-324, 1e308]), 1, [1e-323, 1e308]),
    (np.array([0.0]), [0, 0], np.array([1e308, 1e308]), 0.25, [5e307]),
    (np.array([1]), [0], np.array([1]), 2**53 + 1, [2**53 + 2]),
    (np.uint8([250, 3]), [0, 1], np.uint8([253, 2]), -2, [0, 255]),
    (np.array([False, False, True]), [0, 0, 1], np.array([True, True, False]), 1, [1, 0, 1]),
    (np.complex64([1j]), [0, 0], np.complex64([INF, 2j]), 2, [complex(INF, 5)]),
]


@pytest.mark.parametrize(("x", "index", "value", "alpha", "expected"), EXAMPLES)
def test_examples(algorithm, x, index, value, alpha, expected):
    out = algorithm.check("index_add", x, np.array(index), value, 0, alpha)
    assert_same(out, np.array(expected, x.dtype))


@pytest.mark.parametrize("kind", ["uniform", "zipf", "constant"])
@pytest.mark.parametrize(
    ("shape", "axis", "length"),
    [
        ((7,), 0, 4096),
        ((3000, 70), 0, 1500),
        ((3, 5, 3), 1, 8000),
        ((7,), 0, 150_001),
        ((1000, 3), 0, 20_003),
        ((50_000,), 0, 90_000),
        ((2, 9000, 2), 1, 30_000),
        ((1_000_000,), 0, 4500),
        ((300, 37), 0, 2100),
        ((90, 68), 0, 33_000),
        ((3, 40, 64), 1, 30),
        ((2, 700, 64), 1, 8200),
        ((5, 8200), 0, 14),
        ((9, 300_000), 0, 3),
        ((700, 50), 1, 21),
        ((600, 11), 1, 4100),
        ((70, 11), 1, 33_000),
        ((70, 900, 3), 1, 5000),
    ],
)
@pytest.mark.usefixtures("low_shared_memory")
def test_any_shape_and_axis(backend, shape, axis, length, kind):
    x, index, value, _ = call = inputs(shape, axis, some_ids(kind, length, shape[axis]))
    backend.check("index_add", *call, 3)
    backend.check("index_add_grad", index, value, x, axis, 1 if kind == "zipf" else -0.5)


@pytest.mark.parametrize("arrange", ARRANGEMENTS)
@pytest.mark.parametrize("shape", [(100,), (20_000,), (100, 120)])
def test_any_order_of_ids(backend, arrange, shape):
    backend.check("index_add", *inputs(shape, 0, arrange(18_000, shape[0])))


@pytest.mark.parametrize("dtype", SUMMABLE)
def test_each_dtype(gpu_algorithm, dtype):
    gpu_algorithm.check("index_add", *inputs((50, 8), 0, some_ids("zipf", 700, 50), dtype), 2)


@pytest.mark.parametrize("dtype", ["bfloat16", "int16"])
def test_rows_of_narrow_dtypes(backend, dtype):
    backend.check("index_add", *inputs((50, 19), 0, some_ids("zipf", 700, 50), dtype), -3)


def test_items_of_64_bits(cuda, monkeypatch):
    """As for more than 2^32 rows or slots."""
    monkeypatch.setattr(sort, "MAX_NARROW", 0)
    cuda.check("index_add", *inputs((300, 600), 0, some_ids("zipf", 9000, 300)))


def test_any_byte_but_zero_is_true(algorithm):
    x, value = (np.uint8([row] * 9).T.copy().view(bool) for row in ([0, 0, 128], [255, 1, 0, 128]))
    out = algorithm.run("index_add", x, np.array([0, 0, 1, 2]), value, 0)
    assert out.view("uint8").tolist() == [[1] * 9, [0] * 9, [1] * 9]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_ids_of_any_integer_type(algorithm, dtype):
    """There are more slots than an 8-bit id can name, and an unsigned one never counts back."""
    index = some_ids("uniform", 101, 120)
    index = (abs(index) + 130 if dtype[0] == "u" else index).astype(dtype)
    algorithm.check("index_add", *inputs((300,), 0, index))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("decades", [0, 30])
def test_sums_are_as_good_as_float64s_and_repeat(algorithm, dtype, decades):
    """Each slot has terms of its own size, so that a small one cannot hide behind a large one."""
    rng = np.random.default_rng(0)
    index = rng.integers(0, 9, 15_000)
    sizes = np.logspace(-decades, decades, 9)
    value = (rng.normal(size=index.size) * sizes[index]).astype(dtype)
    arrays = [algorithm.tensor(array) for array in (np.zeros(9, dtype), index, value)]
    outs = [opframe.run("index_add", *arrays, 0).numpy() for _ in range(20)]
    assert len({out.tobytes() for out in outs}) == 1
    exact = np.array([math.fsum(value[index == slot].tolist()) for slot in range(9)])
    assert (abs(outs[0] - exact.astype(dtype)) <= 1e-12 * sizes).all()


@pytest.mark.parametrize(("shape", "length"), [((900,), 5000), ((900, 64), 300)])
def test_in_place_leaves_the_bits_of_other_slices(algorithm, shape, length):
    x, index, value, _ = inputs(shape, 0, 2 * some_ids("zipf", length, 450))
    x.view("uint32")[1::2] = 0x7F800123  # Arithmetic would make this NaN quiet.
    with np.errstate(invalid="ignore"):
        expected = reference("index_add", x, index, value, 0)
    for in_place in False, True:
        given = algorithm.tensor(x.copy())
        arrays = given, algorithm.tensor(index), algorithm.tensor(value)
        out = opframe.run("index_add", *arrays, 0, out=given if in_place else None).numpy()
        assert_same(out[::2], expected[::2])
        assert_same(out.view("uint32")[1::2], x.view("uint32")[1::2])


def test_in_place_on_views():
    """Strided and expanded operands are served, and one that overlaps `out` in part is refused."""
    whole, index = np.zeros((4, 6), f32), np.array([3, 9, -1, 9, 0, 9])[::2]
    x = whole[:, 1::2]
    opframe.run("index_add", x, index, np.broadcast_to(f32([1, 2, 3]), (3, 3)), 0, out=x)
    assert whole[:, 1::2].tolist() == [[1, 2, 3], [0, 0, 0], [0, 0, 0], [2, 4, 6]]
    assert not whole[:, ::2].any()
    with pytest.raises(ValueError, match="out partly overlaps value"):
        opframe.run("index_add", whole, index, whole[1:], 0, out=whole)


def test_out_may_be_any_input(backend):
    for target in range(3):
        arrays = [backend.tensor(np.array(a)) for a in ([5, 6, 7], [2, 2, 0], [10, 20, 30])]
        opframe.run("index_add", *arrays, 0, out=arrays[target])
        assert arrays[target].numpy().tolist() == [35, 6, 37]
    x = backend.tensor(np.array([1, 2, 4]))
    opframe.run("index_add", x, backend.tensor(np.array([1, 2, 0])), x, 0, out=x)
    assert x.numpy().tolist() == [5, 3, 6]


@pytest.mark.parametrize(
    ("shape", "axis", "length"), [((3, 2), 0, 0), ((0, 2), 0, 0), ((3, 0), 0, 2), ((0, 3), 1, 2)]
)
def test_empty_inputs(backend, shape, axis, length):
    x, index, value, _ = call = inputs(shape, axis, np.zeros(length, int))
    backend.check("index_add", *call)
    backend.check("index_add_grad", index, value, x, axis)


def test_an_index_with_no_dimensions_names_one_slice(backend):
    out = backend.run("index_add", np.zeros((2, 2), f32), np.array(1), f32([[3, 4]]), 0)
    assert out.tolist() == [[0, 0], [3, 4]]


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"index": np.array([0])}, ValueError, r"value must have shape \(1,\).*got \(2,\)"),
        ({"index": np.zeros((1, 2), int)}, ValueError, r"index must be 1-D, got shape \(1, 2\)"),
        ({"index": np.zeros(2)}, TypeError, "index"),
        ({"value": np.zeros(2)}, TypeError, "value must have the dtype of x, int64, got float64"),
        ({"axis": 1}, ValueError, r"axis must be in \[-1, 1\)"),
        ({"x": np.array(1)}, ValueError, "x must have at least one dimension"),
        ({"alpha": 0.5}, ValueError, "alpha must be a whole number for x of dtype int64, got 0.5"),
    ],
)
def test_bad_arguments(backend, changes, error, message):
    call = {"x": np.zeros(3, int), "index": np.array([0, 1]), "value": np.ones(2, int), "axis": 0}
    with pytest.raises(error, match=message):
        backend.run("index_add", **call | changes)


@pytest.mark.parametrize("bad", [4, -5, 2**32, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize(("width", "length"), [(1, 5000), (8200, 3), (0, 3)])
def test_a_bad_index_is_an_error_in_the_data_and_is_skipped(algorithm, bad, width, length):
    x, index, value, _ = inputs((4, width), 0, some_ids("uniform", length, 4))
    expected = reference("index_add", x, index[:-1], value[:-1], 0)
    index[-1], message = bad, rf"index must be in \[-4, 4\), got {bad}"
    with pytest.raises(opframe.DataError, match=message):
        algorithm.run("index_add_grad", index, value, x, 0)
    with pytest.raises(opframe.DataError, match=message), opframe.deferred_checks():
        out = algorithm.run("index_add", x, index, value, 0)
    assert_same(out, expected)


def test_no_index_suits_an_empty_axis(backend):
    x, index, value, _ = call = inputs((0,), 0, np.array([0]))
    with pytest.raises(opframe.DataError, match="got 0"):
        backend.run("index_add", *call)
    with pytest.raises(opframe.DataError, match="got 0"):
        backend.run("index_add_grad", index, value, x, 0)


def test_a_huge_unsigned_index_does_not_count_from_the_end(algorithm):
    with pytest.raises(opframe.DataError, match=f"got {2**64 - 1}"):
        algorithm.run("index_add", *inputs((3,), 0, np.array([2**64 - 1], "uint64")))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_values_and_gradients_are_paddles_and_torchs(axis):
    paddle, torch = pytest.importorskip("paddle"), pytest.importorskip("torch")
    x, index, value, _ = inputs((4, 5, 6), axis, np.array([3, 0, 3, 1, 3]))
    out_grad = whole_numbers(x.shape, seed=3)
    leaves = [paddle.to_tensor(array, stop_gradient=False) for array in (x, value)]
    out = paddle.index_add(leaves[0], paddle.to_tensor(index), axis, leaves[1])
    out.backward(paddle.to_tensor(out_grad))
    assert_same(opframe.ops.index_add(x, index, axis, value), out.numpy())
    grads = opframe.run("index_add_grad", index, value, out_grad, axis)
    assert_same(grads, [leaf.grad.numpy() for leaf in leaves])

    def results(index_add):
        leaves = [torch.tensor(array, requires_grad=True) for array in (x, value)]
        out = index_add(leaves[0], torch.tensor(index), leaves[1])
        return [out.detach(), *torch.autograd.grad(out, leaves, torch.tensor(out_grad))]

    assert_same(
        results(lambda x, index, value: opframe.ops.index_add(x, index, axis, value, alpha=-2)),
        results(lambda x, index, value: torch.index_add(x, axis, index, value, alpha=-2)),
    )


@pytest.mark.large
def test_more_than_2_to_the_31_elements(cuda):
    import cupy

    n = 2**31 + 7
    index, value = cupy.zeros(n, "int8"), cupy.full(n, 2**-20, "float16")
    index[-3:], value[-3:] = -1, 4
    out = opframe.run("index_add", cupy.ones(3, "float16"), index, value, 0)
    assert out.tolist() == [2050, 1, 13]  # The first is a little over 2049.
    gradient = opframe.run("index_add_grad", index, value, cupy.arange(3, dtype="float16"), 0)[1]
    assert gradient[-4:].tolist() == [0, 2, 2, 2]
    del gradient
    # As many slots, and then as many elements in wide rows.
    out = opframe.run("index_add", value, cupy.array([n - 1, 5, -1]), value[-3:], 0)
    assert (out[-2:].tolist(), float(out[5])) == ([4, 12], 4)
    rows = value[7:].reshape(-1, 1024)
    ids = cupy.arange(len(rows))[::-1].copy()
    out = opframe.run("index_add", rows, ids, rows, 0)
    assert out[0, -4:].tolist() == out[-1, -4:].tolist() == [2**-19, 4, 4, 4]

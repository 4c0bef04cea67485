import numpy as np
import pytest

import opframe
from opframe.kernels.common.dtypes import MOVABLE
from tests.support import assert_bounded_scratch, assert_same

NAN = np.nan


def flags(shape, density):
    return np.random.default_rng(0).random(shape) < density


@pytest.mark.parametrize(
    ("x", "length", "expected"),
    [
        ([0, -0.0, NAN, 1e-45, 2], None, [[2], [3], [4]]),
        ([0, 5, 0, 7], 3, [[1], [3], [-1]]),
        ([0, 5, 0, 7], 1, [[1]]),
        ([0, 5, 0, 7], 0, np.zeros((0, 1))),
        (np.zeros((0, 3)), None, np.zeros((0, 2))),
        (np.zeros((0, 3)), 2, [[-1, -1], [-1, -1]]),
        (3, None, np.zeros((1, 0))),
        (0, None, np.zeros((0, 0))),
    ],
)
def test_examples(backend, x, length, expected):
    result = backend.run("nonzero", np.array(x, "float32"), length=length)
    assert_same(result, np.array(expected, "int64"))


@pytest.mark.parametrize("length", [None, 2, 5])
def test_a_tuple_has_an_array_for_each_axis(backend, length):
    rows, columns = backend.run("nonzero", np.array([[0, 1, 0], [2, 0, 3]]), True, length)
    assert rows.tolist() == [0, 1, 1, -1, -1][: length or 3]
    assert columns.tolist() == [1, 0, 2, -1, -1][: length or 3]


def test_in_a_tuple_a_scalar_has_one_axis(backend):
    assert [axis.tolist() for axis in backend.run("nonzero", np.array(3), True)] == [[0]]
    assert [axis.tolist() for axis in backend.run("nonzero", np.array(0), True)] == [[]]


@pytest.mark.parametrize("dtype", MOVABLE)
def test_any_bit_but_a_floats_sign_counts(compacting, dtype):
    size = np.dtype(dtype).itemsize
    one_bit_each = np.packbits(np.eye(8 * size, dtype=bool), axis=1, bitorder="little")
    x = np.resize(one_bit_each, (16_384 + 8 * size, size)).view(dtype).reshape(-1)
    signs = {"b": 0, "i": 0, "u": 0, "c": 2}.get(x.dtype.kind, 1)
    bit = np.arange(len(x)) % (8 * size)
    expected = np.flatnonzero((bit + 1) * signs % (8 * size) if signs else bit + 1)
    assert_same(compacting.run("nonzero", x), expected[:, None])


@pytest.mark.parametrize("n", [1, 31, 33, 1024, 2049, 8192, 16_383, 16_384, 16_385, 70_001])
@pytest.mark.parametrize("density", [0, 0.001, 0.5, 1])
def test_any_length_and_density(compacting, n, density):
    compacting.check("nonzero", flags(n, density))
    compacting.check("nonzero", flags(n, density).astype("float32"), length=n // 2)


@pytest.mark.parametrize(
    "shape", [(700, 49), (1, 3000), (3000, 1), (7, 1, 11, 130), (3,) * 9, (2, 1, 1) * 10]
)
def test_any_rank(compacting, shape):
    x = flags(shape, 0.7)
    compacting.check("nonzero", x)
    compacting.check("nonzero", x, length=x.size)
    assert_same(compacting.check("nonzero", x, as_tuple=True), np.nonzero(x))


@pytest.mark.parametrize("skip", [1, 7, 15])
def test_bytes_off_the_alignment_of_wide_loads(cuda, skip):
    x = cuda.tensor(flags(20_000, 0.5)).data
    for stop in (skip + 64, skip + 130, 16_384, 20_000):
        (found,) = opframe.run("nonzero", x[skip:stop], as_tuple=True)
        assert_same(found.get(), np.flatnonzero(x.get()[skip:stop]))


@pytest.mark.parametrize("where", [slice(0, 200_000), slice(-200_000, None), slice(0, 1)])
def test_marks_that_are_all_in_one_place(compacting, where):
    x = np.zeros(2**20, bool)
    x[where] = True
    compacting.check("nonzero", x)


def test_more_spans_than_one_round_of_the_last_block_sums(cuda):
    x = np.zeros(2**26 + 40_000, bool)
    x[:: 16_384 - 7] = True
    cuda.check("nonzero", x)


def test_a_negative_length_is_refused():
    with pytest.raises(ValueError, match=r"nonzero: .*length"):
        opframe.run("nonzero", np.ones(2), length=-1)


def test_scratch_is_bounded():
    assert_bounded_scratch("nonzero", np.zeros(2**27, bool))


def test_only_a_fixed_length_can_be_captured(cuda):
    torch = pytest.importorskip("torch")
    x = torch.zeros(300, 400, device="cuda")
    opframe.run("nonzero", x, length=3)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = opframe.run("nonzero", x, length=3)
        with pytest.raises(opframe.BackendError, match="give length="):
            opframe.run("nonzero", x)
    for row, expected in [(250, [250, -1, -1]), (7, [7, 250, -1])]:
        x[row, 5] = 1
        graph.replay()
        assert out[:, 0].tolist() == expected


@pytest.mark.parametrize("dtype", ["bool", "float32", "int64"])
@pytest.mark.parametrize("shape", [(50,), (4, 5, 6)])
def test_positions_are_paddles(shape, dtype):
    paddle = pytest.importorskip("paddle")
    x = flags(shape, 0.4).astype(dtype)
    assert_same(opframe.run("nonzero", x), paddle.nonzero(paddle.to_tensor(x)).numpy())
    expected = [axis.numpy() for axis in paddle.nonzero(paddle.to_tensor(x), as_tuple=True)]
    assert_same(opframe.ops.nonzero(x, as_tuple=True), expected)


@pytest.mark.large
@pytest.mark.parametrize("n", [2**31 + 8, 2**32 + 8])
def test_more_than_2_to_the_31_elements(cuda, n):
    import cupy

    x = cupy.zeros(n, "bool")
    x[5] = x[-1] = True
    assert opframe.run("nonzero", x).tolist() == [[5], [n - 1]]
    assert opframe.run("nonzero", x.reshape(-1, 8)).tolist() == [[0, 5], [n // 8 - 1, 7]]

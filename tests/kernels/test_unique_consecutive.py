import sys

import numpy as np
import pytest

import opframe
from tests.kernels.arrangements import ARRANGEMENTS
from tests.support import assert_same

NAN = np.nan


def runs(length, mean_run, dtype="int64"):
    steps = np.random.default_rng(0).random(length) < 1 / mean_run
    return (np.cumsum(steps) % 3).astype(dtype)


@pytest.mark.parametrize(
    ("x", "axis", "out", "index", "counts"),
    [
        ([[1, 1], [1, 2]], None, [1, 2], [0, 0, 0, 1], [3, 1]),
        ([NAN, NAN, -0.0, 0.0, 1], None, [NAN, NAN, -0.0, 1], [0, 1, 2, 2, 3], [1, 1, 2, 1]),
        ([[1, 1], [1, 1], [1, 2]], 0, [[1, 1], [1, 2]], [0, 0, 1], [2, 1]),
        ([[1, 1, 2], [1, 1, 3]], -1, [[1, 2], [1, 3]], [0, 0, 1], [2, 1]),
        ([[NAN, 1], [NAN, 1]], 0, [[NAN, 1], [NAN, 1]], [0, 1], [1, 1]),
        (3, None, [3], [0], [1]),
        ([], None, [], [], []),
        (np.zeros((0, 2)), 0, np.zeros((0, 2)), [], []),
        (np.zeros((3, 0)), 0, np.zeros((1, 0)), [0, 0, 0], [3]),
    ],
)
def test_examples(backend, x, axis, out, index, counts):
    result = backend.run("unique_consecutive", np.array(x, "float32"), True, True, axis)
    assert_same(result, (np.array(out, "float32"), np.array(index, int), np.array(counts, int)))


def test_outputs_that_are_not_asked_for_are_none(backend):
    x = np.array([4, 4, 5])
    assert_same(backend.run("unique_consecutive", x), (x[1:], None, None))
    result = backend.run("unique_consecutive", x, return_counts=True, dtype="int32")
    assert_same(result, (x[1:], None, np.int32([2, 1])))


@pytest.mark.parametrize("length", [3, 2048, 2049, 8192, 8193, 16_384, 16_385, 280_001])
@pytest.mark.parametrize("mean_run", [1, 3, 5000, 10**9])
@pytest.mark.usefixtures("low_shared_memory")
def test_runs_of_any_length(compacting, length, mean_run):
    compacting.check("unique_consecutive", runs(length, mean_run), True, length % 2 == 1)


@pytest.mark.parametrize("values", [3, 1000])
@pytest.mark.parametrize("arrange", ARRANGEMENTS)
def test_any_order_of_the_values(backend, arrange, values):
    x = arrange(2**18 + 2**13, values)
    backend.check("unique_consecutive", x, True, True)
    backend.check("unique_consecutive", x.reshape(2, -1, 2), True, True, 1)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "int64"])
@pytest.mark.parametrize(("shape", "axis"), [((3000, 3), 0), ((4, 70, 33), 1), ((50, 600), 1)])
def test_slices_that_differ_in_one_element(backend, dtype, shape, axis):
    x = np.zeros(shape, dtype)
    x.flat[np.random.default_rng(0).integers(0, x.size, shape[axis] // 4)] = 1
    backend.check("unique_consecutive", x, True, True, axis)


@pytest.mark.parametrize("gap", [1023, 1024, 1025, 2048, 33 * 1024, 33 * 1024 + 1, 1100 * 1024])
def test_a_run_is_counted_however_far_the_next_one_starts(backend, gap):
    x = np.repeat(np.int8([1, 2, 3, 4]), [1024, gap, 1, gap])
    backend.check("unique_consecutive", x, return_counts=True)


@pytest.fixture
def one_pass(cuda, monkeypatch):
    """The module that takes very many wide elements, made to take few too."""
    opframe.list_kernels("unique_consecutive")
    module = sys.modules["opframe.kernels.unique_consecutive.cuda_one_pass"]
    monkeypatch.setattr(module, "MAX_REREAD", 0)
    return module


@pytest.mark.usefixtures("one_pass")
@pytest.mark.parametrize("length", [3, 8192, 8193, 280_001])
@pytest.mark.parametrize("mean_run", [1, 3, 5000, 10**9])
def test_one_pass(cuda, length, mean_run):
    cuda.check("unique_consecutive", runs(length, mean_run), True, True)
    x = np.array([0.0, -0.0, NAN])[runs(length, mean_run)]
    cuda.check("unique_consecutive", x, False, True, dtype="int32")


@pytest.mark.parametrize("room", [1, 8191, 8192, 8193, 19_999, 20_000])
def test_more_runs_than_one_pass_has_room_for(cuda, one_pass, monkeypatch, room):
    monkeypatch.setattr(one_pass, "MAX_ROOM_BYTES", 16 * room)
    cuda.check("unique_consecutive", np.minimum(np.arange(30_000), 19_999), True, True)


@pytest.mark.usefixtures("one_pass")
@pytest.mark.parametrize("count", [1, 4096, 4097])
def test_a_result_copied_during_the_pass_is_used_only_if_it_is_whole(cuda, count):
    x = np.minimum(np.arange(500_000) // 99, count - 1)
    cuda.check("unique_consecutive", x, return_counts=True)


def test_errors(backend):
    with pytest.raises(TypeError, match="dtype must be int32 or int64, got float32"):
        backend.run("unique_consecutive", np.ones(2), dtype="float32")
    with pytest.raises(ValueError, match=r"axis must be None for x of shape \(\)"):
        backend.run("unique_consecutive", np.array(1), axis=0)


def test_counts_that_int32_may_not_hold_are_refused():
    x = np.broadcast_to(np.float32(1), 2**31)
    with pytest.raises(ValueError, match="dtype must be int64"):
        opframe.run("unique_consecutive", x, return_counts=True, dtype="int32")


@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_all_outputs_are_paddles(axis, dtype):
    paddle = pytest.importorskip("paddle")
    x = np.add.outer(runs(40, 3), runs(30, 4)).astype(dtype)
    expected = paddle.unique_consecutive(paddle.to_tensor(x), True, True, axis)
    result = opframe.run("unique_consecutive", x, True, True, axis)
    assert_same(result, [tensor.numpy() for tensor in expected])


@pytest.mark.large
def test_a_run_of_more_than_2_to_the_32(cuda):
    import cupy

    x = cupy.zeros(2**32 + 9, "float16")
    x[-3:-1] = 1
    out, _, counts = opframe.run("unique_consecutive", x, return_counts=True)
    assert (out.tolist(), counts.tolist()) == ([0, 1, 0], [2**32 + 6, 2, 1])

import numpy as np
import pytest

import opframe
from opframe.kernels.common.dtypes import INTEGERS, ORDERED
from tests.kernels.arrangements import ARRANGEMENTS
from tests.support import Backend, assert_same

POOLS = ["SUM", "MEAN", "MAX", "MIN"]
NAN, INF = np.nan, np.inf


def segment_ids(kind, rows):
    rng = np.random.default_rng(0)
    if kind == "skewed":  # Single rows and gaps around one segment with most of the rows.
        return np.cumsum(rng.integers(0, 3, rows) * (abs(np.linspace(-1, 1, rows)) > 0.97))
    return np.sort(rng.integers(0, {"one": 1, "few": 9, "many": min(rows, 700)}[kind], rows))


def whole_numbers(shape, dtype):
    """Their sums are exact in any order."""
    return np.random.default_rng(1).integers(-99, 99, shape).astype(dtype)


EXAMPLES = [
    ([1.0, 2, 3], [1, 1, 3], "SUM", [0.0, 3, 0, 3]),
    ([1.0, 2, 3], [[0], [0], [1]], "MEAN", [1.5, 3]),
    ([-1.0, -2, -3], [1, 1, 3], "MAX", [0.0, -1, 0, -3]),
    ([1.0, 2, 3], [1, 1, 3], "MIN", [0.0, 1, 0, 3]),
    ([-0.0, 0.0, 0.0, -0.0], [0, 0, 1, 1], "MAX", [-0.0, 0.0]),
    ([-0.0], [0], "SUM", [0.0]),
    (
        np.float32([-0.0, 0, 0, -0.0, NAN, -INF]),
        [0, 0, 1, 1, 2, 2],
        "MIN",
        np.float32([-0.0, 0, NAN]),
    ),
    ([-INF, -INF], [0, 0], "MAX", [-INF]),
    ([NAN, 1, 1, NAN, 2], [0, 0, 1, 1, 2], "MIN", [NAN, NAN, 2]),
    ([1, 2, -3, -4], [0, 0, 1, 1], "MEAN", [1, -3]),
    ([-(2**63), -(2**63)], [0, 0], "MAX", [-(2**63)]),
    (np.int32([2**31 - 1] * 2), [0, 0], "MEAN", np.int32([2**31 - 1])),
    (np.float32([2**24, 1, 1, 1, 1]), [0] * 5, "SUM", np.float32([2**24 + 4])),
    (np.float16([60000, 60000, -60000]), [0] * 3, "SUM", np.float16([60000])),
    (np.float16([2048, 1, 2**-24]), [0] * 3, "SUM", np.float16([2050])),
    (np.zeros((0, 2)), np.zeros(0, int), "SUM", np.zeros((0, 2))),
    (np.zeros((2, 0)), [0, 3], "SUM", np.zeros((4, 0))),
]


@pytest.mark.parametrize(("x", "ids", "pooltype", "expected"), EXAMPLES)
def test_examples(backend, x, ids, pooltype, expected):
    out = backend.check("segment_pool", np.array(x), np.array(ids), pooltype)
    assert_same(out, np.array(expected))


@pytest.mark.parametrize(("x", "ids", "pooltype", "expected"), EXAMPLES)
def test_examples_with_the_segments_reversed(algorithm, x, ids, pooltype, expected):
    ids = len(expected) - 1 - np.array(ids)
    out = algorithm.check("segment_pool", np.array(x), ids, pooltype, len(expected), sorted=False)
    assert_same(out[::-1], np.array(expected))


@pytest.mark.parametrize("pooltype", POOLS)
@pytest.mark.parametrize(
    ("shape", "segments"),
    [((140_001,), 9), ((30_000, 3), 12_000), ((2100, 37), 60), ((700, 1030), 40), ((50,), 9000)],
)
@pytest.mark.usefixtures("low_shared_memory")
def test_unsorted_ids(backend, pooltype, shape, segments):
    x = whole_numbers(shape, "float32")
    ids = np.random.default_rng(0).zipf(1.1, shape[0]) % segments
    out = backend.check("segment_pool", x, ids, pooltype, sorted=False)
    out_grad = whole_numbers(out.shape, "float32")
    backend.check("segment_pool_grad", x, ids, out, out_grad, pooltype, sorted=False)


@pytest.mark.parametrize("dtype", ORDERED)
@pytest.mark.parametrize("pooltype", ["MEAN", "MIN"])
def test_each_dtype(gpu_algorithm, dtype, pooltype):
    x, ids = whole_numbers((900, 8), dtype), np.random.default_rng(0).integers(0, 200, 900)
    gpu_algorithm.check("segment_pool", x, ids, pooltype, sorted=False)
    gpu_algorithm.check("segment_pool", x, np.sort(ids), pooltype)


def check_ids_of(backend, dtype):
    x, ids = whole_numbers(50_000, "float32"), segment_ids("few", 50_000).astype(dtype) * 15
    out = backend.check("segment_pool", x, ids)
    backend.check("segment_pool", x, ids[::-1], sorted=False)
    backend.check("segment_pool_grad", x, ids, out, out, "MEAN")
    backend.check("segment_pool_grad", x, ids[::-1], out, out, "MEAN", sorted=False)
    with pytest.raises(opframe.DataError, match="out of place"):
        backend.run("segment_pool", x, ids[::-1])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_ids_of_any_integer_type(cuda, dtype):
    check_ids_of(cuda, dtype)


@pytest.mark.parametrize("dtype", ["uint8", "uint64"])
def test_unsigned_ids_on_the_cpu(dtype):
    check_ids_of(Backend("cpu"), dtype)


@pytest.mark.parametrize("sorted", [True, False])
def test_num_segments_fixes_the_size(backend, sorted):
    x, ids = np.float32([1, 2, 3]), np.array([0, 2, 2])
    assert backend.run("segment_pool", x, ids, "MAX", 5, sorted).tolist() == [1, 0, 3, 0, 0]
    assert backend.run("segment_pool", x[:0], ids[:0], "MAX", 2, sorted).tolist() == [0, 0]
    for segments, bad_ids, bad in (2, ids, 2), (0, 0 * ids, 0), (3, ids - 1, -1):
        with pytest.raises(opframe.DataError, match=rf"in \[0, {segments}\), (but|got) {bad}"):
            backend.run("segment_pool", x, bad_ids, "MAX", segments, sorted)


def test_unsorted_ids_must_not_be_negative(backend):
    for ids in [1, -7], [-7, -7]:
        with pytest.raises(opframe.DataError, match="got -7"):
            backend.run("segment_pool", np.ones(2, "float32"), np.array(ids), sorted=False)


@pytest.mark.parametrize("sorted", [True, False])
def test_with_num_segments_a_call_can_be_captured(cuda, sorted):
    torch = pytest.importorskip("torch")
    x, ids = (
        torch.ones(50_000, device="cuda"),
        torch.zeros(50_000, dtype=torch.int64, device="cuda"),
    )
    opframe.run("segment_pool", x, ids, "SUM", 3, sorted)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = opframe.run("segment_pool", x, ids, "SUM", 3, sorted)
    ids[-7:] = 2
    graph.replay()
    assert out.tolist() == [50_000 - 7, 0, 7]


@pytest.mark.parametrize("kind", ["one", "few", "many", "skewed"])
@pytest.mark.parametrize(
    "shape", [(2048,), (2049,), (140_001,), (3000, 3), (17_000, 8), (300, 37), (9, 2, 1030)]
)
@pytest.mark.usefixtures("low_shared_memory")
def test_segments_of_any_length_and_width(backend, kind, shape):
    x, ids = whole_numbers(shape, "float32"), segment_ids(kind, shape[0])
    for pooltype in ("MEAN", "MAX"):
        out = backend.check("segment_pool", x, ids, pooltype)
        out_grad = whole_numbers(out.shape, "float32")
        backend.check("segment_pool_grad", x, ids, out, out_grad, pooltype)


@pytest.mark.parametrize("arrange", ARRANGEMENTS)
def test_any_order_of_the_segments_lengths(backend, arrange):
    ids = np.repeat(np.arange(1024), arrange(1024, 9) ** 3 + 1)
    x = whole_numbers((ids.size, 2), "float32")
    out = backend.check("segment_pool", x, ids, "MEAN")
    backend.check("segment_pool_grad", x, ids, out, out, "MEAN")


def test_carried_rows_are_carried_again(backend):
    x = whole_numbers((20_000, 32), "float32")
    backend.check("segment_pool", x, segment_ids("skewed", len(x)), "MEAN")


def test_every_row_that_ties_for_the_maximum_gets_the_gradient(backend):
    x, ids, out_grad = np.float32([1, 3, 3, 2]), np.array([0, 0, 0, 2]), np.float32([5, 6, 7])
    x_grad = backend.run("segment_pool_grad", x, ids, np.float32([3, 0, 2]), out_grad, "MAX")
    assert_same(x_grad, np.float32([0, 5, 5, 7]))


def test_sums_have_the_same_bits_on_every_run(backend):
    x = backend.tensor(np.random.default_rng(0).normal(size=2100))
    ids = backend.tensor(segment_ids("few", 2100))
    assert len({opframe.run("segment_pool", x, ids).numpy().tobytes() for _ in range(100)}) == 1


@pytest.mark.parametrize(
    ("ids", "pooltype", "error", "message"),
    [
        ([0, 0, 1], "sum", ValueError, "one of SUM, MEAN, MAX, MIN, got 'sum'"),
        ([0, 0], "SUM", ValueError, r"must have shape \(3,\)"),
        ([5, 2, 9], "SUM", opframe.DataError, "but 2 is out of place"),
        ([-4, 0, 1], "SUM", opframe.DataError, "but -4 is out of place"),
        ([-4, -4, -4], "SUM", opframe.DataError, "but -4 is out of place"),
        ([0, 1, 10**12], "SUM", MemoryError, "1000000000001"),
        ([0, 1, 2**63 - 1], "SUM", MemoryError, "needs"),
    ],
)
def test_errors(backend, ids, pooltype, error, message):
    with pytest.raises(error, match=message):
        backend.run("segment_pool", np.ones(3, "float32"), np.array(ids), pooltype)


@pytest.mark.parametrize("place", [7, 8, 2048, 4999])
def test_one_descent_is_found_anywhere(backend, place):
    ids = np.where(np.arange(5000) < place, 1, 0)
    with pytest.raises(opframe.DataError, match="but 0 is out of place"):
        backend.run("segment_pool", np.ones(5000, "float32"), ids, "MEAN")


@pytest.mark.parametrize(("segments", "sorted"), [(None, True), (4, True), (4, False)])
def test_deferred_wild_ids_stay_in_bounds(backend, segments, sorted):
    ids = np.random.default_rng(0).choice([-(2**63), -1, 0, 3, 4, 2**40], 5000)
    ids[-1] = 3
    x = np.ones((5000, 4), "float32")
    with pytest.raises(opframe.DataError, match="segment_ids must"), opframe.deferred_checks():
        out = backend.run("segment_pool", x, ids, "MEAN", segments, sorted)
        x_grad = backend.run("segment_pool_grad", x, ids, out, out, "MEAN", sorted)
    assert (out.shape, x_grad.shape) == ((4, 4), x.shape)


def test_the_gradient_refuses_what_does_not_match_the_forward_call(backend):
    x, out = np.ones(2, "float32"), np.ones(3, "float32")
    with pytest.raises(opframe.DataError, match=r"in \[0, 3\), but 3"):
        backend.run("segment_pool_grad", x, np.array([0, 3]), out, out, "MEAN")
    with pytest.raises(ValueError, match=r"out_grad must have shape \(3,\), got \(2,\)"):
        backend.run("segment_pool_grad", x, np.array([0, 2]), out, x)


@pytest.mark.parametrize("pooltype", POOLS)
def test_values_and_gradients_are_paddles(pooltype):
    paddle = pytest.importorskip("paddle")
    pool = getattr(paddle.geometric, f"segment_{pooltype.lower()}")
    ids, integers = segment_ids("many", 900), whole_numbers((900, 5), "int64")
    expected = pool(paddle.to_tensor(integers), paddle.to_tensor(ids)).numpy()
    assert_same(opframe.run("segment_pool", integers, ids, pooltype), expected)
    x = (integers // 30).astype("float32")
    theirs = paddle.to_tensor(x, stop_gradient=False)
    out = pool(theirs, paddle.to_tensor(ids))
    assert_same(opframe.run("segment_pool", x, ids, pooltype), out.numpy(), rtol=1e-6)
    out_grad = whole_numbers(out.shape, "float32")
    out.backward(paddle.to_tensor(out_grad))
    x_grad = opframe.run("segment_pool_grad", x, ids, out.numpy(), out_grad, pooltype)
    assert_same(x_grad, theirs.grad.numpy(), rtol=1e-6)


@pytest.mark.large
def test_more_than_2_to_the_31_rows(cuda):
    import cupy

    x, ids = cupy.ones(2**31 + 7, "float16"), cupy.zeros(2**31 + 7, "int32")
    x[-2:], ids[-3:] = 4, 2
    out = opframe.run("segment_pool", x, ids, "MEAN")
    assert out.tolist() == [1, 0, 3]
    x_grad = opframe.run("segment_pool_grad", x, ids, out, out, "MEAN")
    assert x_grad[-4:].tolist() == [0, 1, 1, 1]
    del x_grad
    ids[0] = 2
    assert opframe.run("segment_pool", x, ids, "MEAN", sorted=False).tolist() == [1, 0, 2.5]


def test_an_out_that_is_off_the_alignment_of_wide_stores(cuda):
    x, ids = np.arange(4000 * 8, dtype="float32").reshape(-1, 8), np.arange(4000) // 1000
    out = cuda.tensor(np.zeros(33, "float32")).data[1:].reshape(4, 8)
    opframe.run("segment_pool", cuda.tensor(x), cuda.tensor(ids), "MAX", out=out)
    assert_same(out.get(), x[999::1000])

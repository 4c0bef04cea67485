import itertools

import numpy as np
import pytest

import opframe
from opframe.kernels.common.dtypes import FLOATS, ORDERED
from opframe.kernels.common.sort import cuda as radix_sort
from opframe.kernels.common.sort import cuda_leading
from opframe.kernels.unique import cuda as unique_cuda
from opframe.kernels.unique import cuda_sort, cuda_table
from tests.kernels.arrangements import ARRANGEMENTS
from tests.support import Backend, assert_bounded_scratch, assert_same, reference

NAN = np.nan
ALL = True, True, True


def check(backend, x, *args, **kwargs):
    """As `backend.check`, and the values have the very bits of the reference's."""
    expected = reference("unique", x, *args, **kwargs)
    result = backend.run("unique", x, *args, **kwargs)
    assert_same(result, expected)
    assert result.out.tobytes() == expected[0].tobytes()
    return result


def scattered(n, distinct, dtype="int64"):
    """Values with any bits, so for floats NaNs too."""
    rng, word = np.random.default_rng(distinct), f"u{np.dtype(dtype).itemsize}"
    pool = rng.integers(np.iinfo(word).max, size=distinct, dtype=word, endpoint=True)
    return (pool & 1 if dtype == "bool" else pool).view(dtype)[rng.integers(distinct, size=n)]


@pytest.fixture
def large_paths(monkeypatch):
    """The GPU treats short inputs as it does long ones."""
    monkeypatch.setattr(unique_cuda, "MIN_TRIED_BYTES", 0)
    for threshold in ("MAX_MERGED", "MAX_UNSURVEYED_FLOATS", "MIN_HASHED"):
        monkeypatch.setattr(unique_cuda, threshold, 0)


@pytest.fixture(
    params=["cpu", *(pytest.param(name, marks=pytest.mark.cuda) for name in ("cuda", "cuda-large"))]
)
def any_path(request):
    """Each backend, and the GPU again with `large_paths`."""
    if request.param == "cuda-large":
        request.getfixturevalue("large_paths")
    return Backend(request.param.partition("-")[0])


@pytest.mark.parametrize(
    ("x", "axis", "out", "indices", "inverse", "counts"),
    [
        ([30, 10, 30, 20, 10], None, [10, 20, 30], [1, 3, 0], [2, 0, 2, 1, 0], [2, 1, 2]),
        ([3, NAN, 1, NAN, 3], None, [1, 3, NAN, NAN], [2, 0, 1, 3], [1, 2, 0, 3, 1], [1, 2, 1, 1]),
        ([3, NAN, 1, NAN, 3], 0, [1, 3, NAN, NAN], [2, 0, 1, 3], [1, 2, 0, 3, 1], [1, 2, 1, 1]),
        ([[1], [0]] * 9, 0, [[0], [1]], [1, 0], [1, 0] * 9, [9, 9]),
        ([[2, 1], [1, 2]], None, [1, 2], [1, 0], [1, 0, 0, 1], [2, 2]),
        ([[2, 1, 2], [0, 5, 0]], -1, [[1, 2], [5, 0]], [1, 0], [1, 0, 1], [1, 2]),
        ([-0.0, 0.0, -1], None, [-1, -0.0], [2, 0], [1, 1, 0], [1, 2]),
        ([[0.0, 1], [-0.0, 1]], 0, [[0.0, 1]], [0], [0, 0], [2]),
        (
            [[NAN, 2], [NAN, 1], [NAN, 2], [9, 9]],
            0,
            [[9, 9], [NAN, 1], [NAN, 2], [NAN, 2]],
            [3, 1, 0, 2],
            [2, 1, 3, 0],
            [1, 1, 1, 1],
        ),
        (3, None, [3], [0], [0], [1]),
        ([], None, [], [], [], []),
        (np.zeros((0, 2)), 0, np.zeros((0, 2)), [], [], []),
        (np.zeros((3, 0)), 0, np.zeros((1, 0)), [0], [0, 0, 0], [3]),
        (np.zeros((0, 2, 3)), 1, np.zeros((0, 1, 3)), [0], [0, 0], [2]),
    ],
)
def test_examples(backend, x, axis, out, indices, inverse, counts):
    result = backend.run("unique", np.array(x, "float32"), *ALL, axis)
    numbers = [np.array(part, "int64") for part in (indices, inverse, counts)]
    assert_same(result, [np.array(out, "float32"), *numbers])


def test_unsorted_values_come_in_order_of_appearance(backend):
    result = backend.run("unique", np.array([30, 10, 30, 20, 10]), *ALL, sorted=False)
    assert_same(result, list(map(np.array, ([30, 10, 20], [0, 1, 3], [0, 1, 0, 2, 1], [2, 2, 1]))))


def test_the_function_leaves_out_what_was_not_asked_for():
    assert opframe.ops.unique([4, 2, 4]).tolist() == [2, 4]
    result = opframe.ops.unique([4, 2, 4], return_counts=True)
    assert (result._fields, result.counts.tolist()) == (("out", "counts"), [1, 2])


@pytest.mark.parametrize("distinct", [50, 30_000])
@pytest.mark.parametrize("options", [{}, {"dtype": "int32"}, {"sorted": False, "dtype": "int32"}])
def test_any_choice_of_outputs(any_path, distinct, options):
    wide = scattered(20_001, distinct)
    for x, asked in itertools.product(
        (wide, wide % 999), itertools.product([False, True], repeat=3)
    ):
        check(any_path, x, *asked, **options)


@pytest.mark.parametrize("dtype", ORDERED)
@pytest.mark.parametrize(("n", "distinct"), [(300, 40), (20_000, 700), (40_000, 10**5)])
def test_every_dtype_over_all_its_bits(any_path, dtype, n, distinct):
    x = scattered(n, distinct, dtype)
    if x.dtype.kind in "iu":
        x[-3:] = np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).min
    check(any_path, x, *ALL)
    check(any_path, x)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("distinct", [9, 60_000])
@pytest.mark.parametrize("first_zero", [0.0, -0.0], ids=["plus", "minus"])
def test_a_zero_keeps_its_first_sign_and_each_nan_its_bits(any_path, dtype, distinct, first_zero):
    x = scattered(30_000, distinct, dtype)
    x[x.view(f"u{x.itemsize}") << 1 == 0] = 1
    x[5000::3], x[4999] = -first_zero, first_zero
    x[100::900], x[7::1500] = NAN, -NAN
    for asked in [(), (False, False, True), ALL]:
        check(any_path, x, *asked)


@pytest.mark.parametrize("n", [6, 30_000])
def test_any_byte_but_0_is_true(backend, n):
    x = np.resize(np.uint8([255, 0, 1, 0, 7, 0]), n).view(bool)
    assert backend.run("unique", x, return_counts=True).counts.tolist() == [n // 2] * 2
    assert backend.run("unique", x.reshape(-1, 2), *ALL, 0).counts.tolist() == [n // 2]


def test_nothing_but_nan(backend):
    assert (check(backend, np.full(20_000, NAN, "float32"), *ALL).counts == 1).all()


@pytest.mark.parametrize("n", [1, 2, 33, 1024, 1025, 8193, 16_384, 16_385, 2**17, 2**17 + 5])
def test_any_length(backend, n):
    for distinct in (3, n // 3 + 1, 8 * n):
        check(backend, scattered(n, distinct), *ALL)


@pytest.mark.parametrize("distinct", [1, 2047, 5000, 12_000, 15_000, 17_000, 40_000, 10**6])
@pytest.mark.usefixtures("large_paths", "low_shared_memory")
def test_any_number_of_values(backend, distinct):
    x = scattered(2**18 + 77, distinct)
    check(backend, x, *ALL)
    check(backend, x >> 32, return_counts=True)


@pytest.mark.parametrize("distinct", [3, 30_000])
@pytest.mark.parametrize("arrange", ARRANGEMENTS)
@pytest.mark.usefixtures("large_paths")
def test_any_order_of_the_values(backend, arrange, distinct):
    ids = arrange(2**17 + 2**16, distinct)
    check(backend, ids, *ALL)
    check(backend, ids << 40, *ALL)


@pytest.mark.parametrize("crowd", [2, 50, 400, 69_999])
def test_long_keys_that_differ_only_in_their_last_bits(any_path, crowd):
    rng = np.random.default_rng(crowd)
    x = rng.integers(-(2**63), 2**63, 70_000)
    x[rng.permutation(len(x))[:crowd]] = rng.integers(2 * crowd, size=crowd)
    check(any_path, x, *ALL)
    check(any_path, x)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.usefixtures("large_paths")
def test_an_inverse_too_large_for_the_l2_cache(cuda, monkeypatch, dtype):
    monkeypatch.setattr(cuda_sort, "MAX_L2_SHARE", 0)
    check(cuda, scattered(2**18 + 5, 10**6, dtype), *ALL)


@pytest.mark.usefixtures("large_paths")
def test_more_hashed_keys_than_are_merged(cuda, monkeypatch):
    monkeypatch.setattr(cuda_table, "MAX_MERGED", 0)
    for dtype in ("int64", "float32"):
        check(cuda, scattered(100_000, 9000, dtype), *ALL)


@pytest.mark.usefixtures("large_paths")
def test_ties_that_the_sample_missed(cuda, monkeypatch):
    monkeypatch.setattr(cuda_leading, "MAX_TIES", 10**6)
    x = scattered(30_000, 10**6)
    x[::10] = np.arange(3000)[::-1] // 2
    check(cuda, x, *ALL)
    check(cuda, x)


def test_a_hashed_table_that_is_too_small_gives_way_to_the_sort(cuda, monkeypatch):
    monkeypatch.setattr(unique_cuda, "MAX_MERGED", 0)
    monkeypatch.setattr(unique_cuda, "hashed_slots", lambda *_: 64)
    x = scattered(30_000, 1000, "float64")
    x[-2:] = -0.0, NAN
    check(cuda, x, *ALL)


@pytest.mark.usefixtures("large_paths")
def test_64_bit_positions(cuda, monkeypatch):
    monkeypatch.setattr(radix_sort, "MAX_NARROW", 0)
    for distinct in (100, 20_000, 10**6):
        check(cuda, scattered(130_000, distinct, "int32"), *ALL)
    check(cuda, scattered(130_000, 100, "int16"), *ALL, sorted=False)


@pytest.mark.parametrize("dtype", ["int8", "int64", "float32"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((3000, 3), 0), ((4, 70, 33), 1), ((70, 600), 1), ((5, 4000), 0)]
)
def test_slices_that_differ_in_one_element(backend, dtype, shape, axis):
    rng = np.random.default_rng(0)
    x = np.zeros(shape, dtype)
    x.flat[rng.integers(x.size, size=shape[axis])] = scattered(shape[axis], 5, dtype)
    check(backend, x, *ALL, axis)
    check(backend, x, True, axis=axis, sorted=False)
    if dtype == "float32":
        x.flat[rng.integers(x.size, size=shape[axis])] = NAN
        check(backend, np.concatenate([x, -x, x], axis), *ALL, axis)


@pytest.mark.parametrize("high", [1, 2, 128, 2**16, 2**21, 2**22, 2**62])
def test_rows_that_fill_a_word_or_overflow_it(backend, high):
    rng = np.random.default_rng(high)
    values = np.append(rng.integers(high, size=20), [0, high - 1]) - 5
    check(backend, rng.choice(values, (20_000, 3)), *ALL, 0)


def test_rows_that_part_one_at_a_time(backend):
    for x in (np.eye(300), np.tri(300), 1 - np.tri(300)):
        check(backend, np.tile(x.astype("int64") << 62, (2, 1)), *ALL, 0, "int32")


@pytest.mark.parametrize("axis", [None, 0, 1, 2, -1])
def test_agrees_with_numpy_torch_and_paddle(axis):
    x = np.random.default_rng(0).integers(-1, 1, (9, 2, 2)).repeat(2, 2)
    out, indices, inverse, counts = opframe.run("unique", x, *ALL, axis)
    theirs = np.unique(x, *ALL, axis)
    assert_same([out, indices, inverse, counts], [*theirs[:2], theirs[2].ravel(), theirs[3]])
    torch = pytest.importorskip("torch")
    theirs = [t.numpy() for t in torch.unique(torch.from_numpy(x), *ALL, axis)]
    assert_same([out, inverse, counts], [theirs[0], theirs[1].ravel(), theirs[2]])
    paddle = pytest.importorskip("paddle")
    if axis in (2, -1):  # Paddle swaps the axis with the first, and so reads a slice transposed.
        x, out = x.swapaxes(0, 1).copy(), out.swapaxes(0, 1)
    theirs = [t.numpy() for t in paddle.unique(paddle.to_tensor(x), *ALL, axis)]
    assert_same([out, indices, inverse, counts], theirs)


def test_views_that_are_not_contiguous(backend):
    x = np.random.default_rng(0).integers(3, size=(40, 6))
    for view in (np.s_[::2, ::3], np.s_[::-1, 1:3]):
        for axis in (None, 0, 1):
            result = opframe.run("unique", backend.tensor(x).data[view], *ALL, axis)
            arrays = [opframe.to_tensor(part).numpy() for part in result]
            assert_same(arrays, reference("unique", x[view], *ALL, axis))


def test_rows_sort_by_value_and_not_by_their_bytes(backend):
    x = np.array([[0, 1], [-1, 256], [-1, 1], [0, -1]])
    assert backend.run("unique", x, axis=0).out.tolist() == [[-1, 1], [-1, 256], [0, -1], [0, 1]]


@pytest.mark.usefixtures("large_paths")
def test_every_run_gives_the_same_bits(cuda):
    for distinct in (1000, 10**6):
        x = scattered(50_000, distinct, "float64")
        first = check(cuda, x, *ALL)
        for _ in range(20):
            assert_same(cuda.run("unique", x, *ALL), first)


@pytest.mark.parametrize("threads", ["1", "3", "64"])
def test_any_number_of_threads(monkeypatch, threads):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", threads)
    for distinct in (100, 10**7):
        x = scattered(2**19 + 3, distinct)
        x[2**16 : 2**18] = 7
        assert_same(opframe.run("unique", x, *ALL), reference("unique", x, *ALL))


def test_few_values_take_little_scratch(monkeypatch):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", "4")  # Each reserves up to 12 MiB for its entries.
    x = np.tile(scattered(2**16, 1000), 2**8)
    assert_bounded_scratch("unique", x, True, False, True)


@pytest.mark.parametrize(
    ("x", "options", "error", "message"),
    [
        ([[1]], {"axis": 2}, ValueError, r"axis must be None or in \[-2, 2\)"),
        (1, {"axis": 0}, ValueError, "axis must be None"),
        ([1], {"dtype": "float32"}, TypeError, "dtype must be int32 or int64, got float32"),
        ([1j], {}, TypeError, "complex128"),
        (
            np.broadcast_to(np.int8(0), 2**31),
            {"return_counts": True, "dtype": "int32"},
            ValueError,
            "dtype must be int64 to number 2147483648 elements",
        ),
    ],
)
def test_bad_arguments(x, options, error, message):
    with pytest.raises(error, match=f"unique.*{message}"):
        opframe.run("unique", x, **options)


@pytest.mark.large
@pytest.mark.parametrize(("dtype", "n"), [("int8", 2**32 + 1001), ("float32", 2**31 + 1001)])
def test_few_values_past_2_to_the_31(cuda, dtype, n):
    import cupy

    x = cupy.ones(n, dtype)
    x[-1], x[-3] = 5, -2
    out, indices, _, counts = opframe.run("unique", x, True, False, True)
    assert [out.tolist(), indices.tolist()] == [[-2, 1, 5], [n - 3, 0, n - 1]]
    assert counts.tolist() == [1, n - 2, 1]


@pytest.mark.large
def test_more_than_2_to_the_31_values(cuda):
    import cupy

    n = 2**31 + 1001
    out = opframe.run("unique", cupy.arange(n, dtype="uint32")[::-1].copy()).out
    assert out.size == n
    assert out[::1_000_003].tolist() == list(range(0, n, 1_000_003))
    assert out[-2:].tolist() == [n - 2, n - 1]

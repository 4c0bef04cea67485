import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opframe
from tests.support import assert_same

IDS = ["int32", "int64"]
WEIGHTS = {
    "float16": "float32",
    "bfloat16": "float32",
    "float32": "float32",
    "float64": "float64",
    "int32": "float64",
    "int64": "float64",
}
either_way = pytest.mark.parametrize("deterministic", [False, True])


def draw_ids(rng, kind, n, bins, dtype):
    x = rng.integers(0, bins, n)
    if kind == "sorted":
        x.sort()
    elif kind == "constant":
        x[:] = bins - 1
    elif kind == "skewed":
        x = rng.zipf(1.3, n) % bins * 7919 % bins
    elif kind == "outlier" and n:
        x %= 7
        x[n // 3] = bins - 1
    return x.astype(dtype)


@pytest.mark.parametrize("dtype", IDS)
def test_counts(backend, dtype):
    assert_same(backend.run("bincount", np.array([1, 2, 1, 4, 5], dtype)), [0, 2, 1, 0, 1, 1])
    assert_same(backend.run("bincount", np.arange(1030, dtype=dtype) % 3), [344, 343, 343])
    assert_same(backend.run("bincount", np.array([1], dtype), minlength=4), [0, 1, 0, 0])
    assert_same(backend.run("bincount", np.array([1], dtype), length=3), [0, 1, 0])


@pytest.mark.parametrize(("weights", "result"), [(None, "int64"), *WEIGHTS.items()])
def test_empty_input_gives_the_dtype_that_the_weights_call_for(backend, weights, result):
    x, weights = np.zeros(0, "int64"), weights and np.zeros(0, weights)
    assert_same(backend.run("bincount", x, weights, minlength=3), np.zeros(3, result))
    assert_same(backend.run("bincount", x, weights, length=2), np.zeros(2, result))
    assert_same(backend.run("bincount", x, weights), np.zeros(0, result))


def test_an_empty_list_is_taken_for_integers():
    assert_same(opframe.run("bincount", [], minlength=3).numpy(), [0, 0, 0])


@either_way
def test_sums_are_rounded_once(backend, deterministic):
    def total(weights, dtype):
        x, weights = np.zeros(len(weights), "int64"), np.array(weights, dtype)
        return backend.run("bincount", x, weights, deterministic=deterministic).tolist()

    for order in itertools.permutations([1e8, 1, -1e8]):
        assert total(order, "float32") == [1]
    assert total([2**24, 1, 1, 1, 1], "float32") == [16777220]
    assert total([2**31 - 1, 5], "int32") == [2147483652]
    assert total([1e-40, 1e-40], "float32") == [2 * np.float32(1e-40)]
    assert total([5e-324, 5e-324], "float64") == [1e-323]
    assert total([2**63 - 1] * 4 + [-(2**63)], "int64") == [float(3 * 2**63 - 4)]
    assert total([2**62, 1, -(2**62)], "int64") == [1]


@either_way
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_bin_keeps_its_own_precision_and_its_own_infinities(backend, dtype, deterministic):
    big, tiny, inf = np.finfo(dtype).max / 4, np.finfo(dtype).tiny, np.inf
    bins = [[big, big], [tiny, tiny], [inf, 1], [-inf, 1], [inf, -inf], [np.nan, 1], [1, -3]]
    x, weights = np.arange(14) // 2, np.array(bins, dtype).ravel()
    for keep in (slice(4), slice(None)):
        backend.check("bincount", x[keep], weights[keep], deterministic=deterministic)


@pytest.mark.parametrize("bins", [3, 1000, 300_000])
@pytest.mark.parametrize("spread", [0, 200])
def test_deterministic_sums_are_accurate_and_repeatable(backend, bins, spread):
    rng = np.random.default_rng(bins)
    x = rng.integers(0, bins, 200_000)
    weights = rng.random(x.size) * 10.0 ** rng.integers(-spread, spread + 1, x.size)
    first = backend.check("bincount", x, weights, deterministic=True, rtol=1e-12)
    assert first[x[0]] == pytest.approx(math.fsum(weights[x == x[0]]), rel=1e-13)
    for _ in range(5):
        assert_same(backend.run("bincount", x, weights, deterministic=True), first)


@given(
    seed=st.integers(0, 2**32),
    n=st.sampled_from([1, 5, 4099, 2**16, 2**16 + 1, 2**19, 2**19 + 1]),
    bins=st.sampled_from([1, 2, 300, 3000, 3001, 13_000, 60_000, 400_000]),
    kind=st.sampled_from(["uniform", "sorted", "constant", "skewed", "outlier"]),
    dtype=st.sampled_from(IDS),
    weights=st.sampled_from([None, None, "bfloat16", "float32", "float64", "int64"]),
    fixed=st.booleans(),
    deterministic=st.booleans(),
)
def test_matches_the_reference(backend, seed, n, bins, kind, dtype, weights, fixed, deterministic):
    rng = np.random.default_rng(seed)
    x = draw_ids(rng, kind, n, bins, dtype)
    weights = weights and rng.integers(-99, 99, n).astype(weights)
    size = {"length": bins} if fixed else {"minlength": int(rng.integers(2 * bins))}
    backend.check("bincount", x, weights, deterministic=deterministic, **size)


@pytest.mark.parametrize("limited", [False, True])
@pytest.mark.parametrize("kind", ["uniform", "skewed", "sorted", "outlier"])
@pytest.mark.parametrize("bins", [5, 15_000, 70_000, 3_000_000])
def test_long_inputs_in_windows_and_in_buckets(cuda, request, limited, kind, bins):
    if limited:
        request.getfixturevalue("low_shared_memory")
    rng = np.random.default_rng(bins)
    x = draw_ids(rng, kind, 2_200_019, bins, "int32" if limited else "int64")
    weights = rng.integers(-99, 99, x.size, "int8").astype("float32")
    cuda.check("bincount", x)
    cuda.check("bincount", x, weights, deterministic=not limited)
    cuda.check("bincount", x, weights.astype("float64"), length=bins, deterministic=limited)
    x[-5] = -2
    for size in ({}, {"length": bins}):
        with pytest.raises(ValueError, match=r"got -2$"):
            cuda.run("bincount", x, **size)


@pytest.mark.parametrize("kind", ["uniform", "sorted"])
def test_more_bins_than_one_pass_of_buckets_holds(cuda, low_shared_memory, kind):
    rng = np.random.default_rng(0)
    x = draw_ids(rng, kind, 3_600_000, 6_500_000, "int32")
    weights = rng.integers(-99, 99, x.size, "int8").astype("float32")
    cuda.check("bincount", x, weights, deterministic=True)
    cuda.check("bincount", x, weights, length=6_500_000)


ORDERS = {
    "shuffled": lambda x, rng: rng.permutation(x),
    "sorted": lambda x, rng: x,
    "periodic": lambda x, rng: x[(np.arange(x.size) - x.searchsorted(x)).argsort(stable=True)],
    "blocked": lambda x, rng: rng.permutation(x.reshape(-1, 24)).ravel(),
    "2 columns": lambda x, rng: x.reshape(2, -1).T.ravel(),
    "3 columns": lambda x, rng: x.reshape(3, -1).T.ravel(),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    ("kind", "n", "bins"),
    [
        ("uniform", 600_024, 3),
        ("skewed", 600_024, 5000),
        ("skewed", 600_024, 25_000),
        ("skewed", 600_024, 400_000),
        ("skewed", 2_100_024, 400_000),
    ],
)
def test_every_order_of_the_ids_gives_the_same_sums(backend, order, kind, n, bins):
    rng = np.random.default_rng(bins)
    ids = np.sort(draw_ids(rng, kind, n, bins, "int64"))
    x, counts = ORDERS[order](ids, rng), np.bincount(ids)
    weights, sums = np.float32(x % 5 - 1), np.float32(counts * (np.arange(len(counts)) % 5 - 1) + 0)
    assert_same(backend.run("bincount", x), counts)
    assert_same(backend.run("bincount", x, weights), sums)
    assert_same(backend.run("bincount", x, weights, length=len(sums), deterministic=True), sums)


def test_more_long_parts_of_tiles_than_a_block_can_list(cuda):
    x = np.random.default_rng(0).integers(0, 150_000, 2**25)
    assert_same(cuda.run("bincount", x, np.ones(x.size, "float32")), np.float32(np.bincount(x)))


@pytest.mark.parametrize("busy", [2, 40, 300])
@pytest.mark.parametrize("bins", [700, 5000, 6000, 11_000])
def test_busy_bins_among_quiet_ones_keep_their_nans(cuda, low_shared_memory, busy, bins):
    """700 bins all have a few copies, 6000 leave no room for any, and 11,000 take two windows."""
    rng = np.random.default_rng(busy)
    x = rng.integers(0, bins, 1_600_003)
    x[::4] = x[1::4] = x[2::4] = rng.choice(bins, busy)[rng.integers(0, busy, len(x[::4]))]
    weights = rng.integers(-99, 99, x.size).astype("float64")
    weights[0], weights[3] = np.nan, np.inf
    weights.view("uint64")[7::4000] = 0x7FF00001_00000000  # This NaN looks like a busy bin's mark.
    with np.errstate(invalid="ignore"):
        cuda.check("bincount", x, weights, length=bins)


@pytest.mark.parametrize("outliers", [1, 50, 3000, 30_000])
@pytest.mark.parametrize("weights", [None, "float32", "int64"])
def test_rare_ids_far_above_the_others(backend, outliers, weights):
    rng = np.random.default_rng(outliers)
    x = rng.integers(0, 256, 700_001)
    x[rng.integers(0, x.size, outliers)] = rng.integers(256, 200_000, outliers)
    x[-1] = 200_000
    weights = weights and rng.integers(-99, 99, x.size).astype(weights)
    backend.check("bincount", x, weights)
    backend.check("bincount", x, weights, minlength=200_500, deterministic=True)
    x[5] = -3
    with pytest.raises(ValueError, match=r"negative, got -3$"):
        backend.run("bincount", x, weights)


def test_deterministic_sums_do_not_depend_on_whether_a_sample_meets_an_outlier(backend):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 256, 600_000)
    x[rng.integers(0, x.size, 400)] = 90_000
    weights = rng.standard_normal(x.size) * 10.0 ** rng.integers(-30, 30, x.size)
    first = backend.run("bincount", x, weights, deterministic=True)
    for _ in range(10):
        assert_same(backend.run("bincount", x, weights, deterministic=True), first)


def test_a_huge_minlength_is_named_after_a_long_count(cuda):
    x = np.arange(600_000) % 20_000
    with pytest.raises(MemoryError, match=f"^bincount: minlength={2**40} calls for too many bins"):
        cuda.run("bincount", x, np.ones(x.size, "float32"), minlength=2**40)


@pytest.mark.parametrize("bins", [7, 3000, 3001])
def test_a_result_prepared_during_the_count_is_used_only_if_it_fits(cuda, bins):
    x = np.arange(2**22 + 3, dtype="int32") % 7
    x[12_345] = bins - 1
    cuda.check("bincount", x)
    cuda.check("bincount", x, np.ones(x.size, "float16"), minlength=10)


@pytest.mark.parametrize(("x_offset", "weights_offset"), [(1, 0), (0, 1), (3, 2)])
def test_unaligned_views(cuda, x_offset, weights_offset):
    rng = np.random.default_rng(0)
    x, weights = rng.integers(0, 9, 40_005, "int32"), rng.integers(0, 9, 40_005).astype("float16")
    cuts = [slice(offset, offset + 40_001) for offset in (x_offset, weights_offset)]
    views = [cuda.tensor(array).data[cut] for array, cut in zip((x, weights), cuts, strict=True)]
    expected = np.bincount(x[cuts[0]], weights[cuts[1]]).astype("float32")
    assert_same(opframe.run("bincount", *views).get(), expected)


@pytest.mark.parametrize("value", [10**12, 2**63 - 1])
def test_a_huge_value_is_named_in_a_memory_error(backend, value):
    with pytest.raises(MemoryError, match=f"bincount: .*{value}"):
        backend.run("bincount", np.array([1, value]))
    with pytest.raises(MemoryError, match=f"bincount: .*{value}"):
        backend.run("bincount", np.array([1, value]), np.ones(2))
    assert_same(backend.run("bincount", np.array([1])), [0, 1])


@pytest.mark.parametrize("size", [{"minlength": 2**62}, {"length": 2**62}])
def test_a_huge_size_is_a_memory_error(backend, size):
    with pytest.raises(MemoryError, match=str(2**62)):
        backend.run("bincount", np.array([1]), **size)


@pytest.mark.parametrize("dtype", IDS)
@pytest.mark.parametrize("n", [3, 300_000])
@pytest.mark.parametrize(("value", "size"), [(-7, {}), (-1, {"length": 5}), (5, {"length": 5})])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_value_outside_the_bins_is_named(backend, dtype, n, value, size, weighted):
    x = np.ones(n, dtype)
    x[n // 2] = value
    weights = np.ones(n, "float32") if weighted else None
    with pytest.raises(opframe.DataError, match=f"bincount: x must .* got {value}$"):
        backend.run("bincount", x, weights, **size)
    with pytest.raises(ValueError, match=f"got {value}$"), opframe.deferred_checks():
        returned = backend.run("bincount", x, weights, **size)
    assert returned.ndim == 1


def test_no_value_fits_a_length_of_zero(backend):
    with pytest.raises(ValueError, match=r"\[0, 0\), got 0"):
        backend.run("bincount", np.array([0]), length=0)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"minlength": -1}, ValueError, "minlength must be greater than or equal to 0, got -1"),
        ({"minlength": 2, "length": 3}, ValueError, "length or minlength, not both"),
        ({"x": np.ones((2, 2), "int64")}, ValueError, r"x must be 1-D, got shape \(2, 2\)"),
        ({"weights": np.ones(3)}, ValueError, r"weights must have the shape of x, \(2,\)"),
        ({"weights": np.ones(2, "c8")}, TypeError, "weights must have one of .* got complex64"),
        ({"x": np.ones(2)}, TypeError, "float64 .*; it has .*int32"),
    ],
)
def test_bad_arguments(backend, arguments, error, message):
    with pytest.raises(error, match=f"^bincount.*{message}"):
        backend.run("bincount", **({"x": np.ones(2, "int64")} | arguments))


def test_agrees_with_paddle():
    paddle = pytest.importorskip("paddle")
    rng = np.random.default_rng(0)
    x = rng.integers(0, 50, 1000)
    for dtype in (None, "float32", "float64", "int32", "int64"):
        weights = dtype and rng.integers(-9, 9, 1000).astype(dtype)
        theirs = paddle.bincount(paddle.to_tensor(x), dtype and paddle.to_tensor(weights), 60)
        assert_same(opframe.run("bincount", x, weights, 60), theirs.numpy())


@pytest.mark.large
def test_more_than_2_to_the_32_in_one_bin(cuda):
    import cupy

    n = 2**32 + 5
    x = cupy.full(n, 3, "int32")
    x[-1] = 4
    assert opframe.run("bincount", x).tolist() == [0, 0, 0, n - 1, 1]
    assert opframe.run("bincount", x, length=10**7)[3:6].tolist() == [n - 1, 1, 0]
    assert opframe.run("bincount", x, x).tolist() == [0, 0, 0, 3 * (n - 1), 4]

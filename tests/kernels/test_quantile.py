"""What the medians and the quantiles mean, on every backend."""

import itertools
import warnings

import ml_dtypes
import numpy as np
import pytest

import opframe
from tests.kernels.selecting import DTYPES, INF, INTERPOLATIONS, NAN, bits, extremes, f32, orders
from tests.support import assert_same

FRACTIONS = [0.5, 0.0, 1.0, 0.3, 0.99, 0.3]


@pytest.mark.parametrize(
    ("op", "x", "expected"),
    [
        ("median", f32([1, 9, 4, 6]), np.float32(5)),
        ("median", np.array([1, 9, 4, 6]), np.float64(5)),
        ("median", f32([3e38, 3e38]), np.float32(3e38)),
        ("median", np.array([1.5e308, 1.7e308]), np.float64(1.6e308)),
        ("median", np.array([2**24 + 1] * 3), np.float64(16777217)),
        ("median", np.array([2**64 - 1] * 2, np.uint64), np.float64(2**64)),
        ("median", np.array([-128, 127], np.int8), np.float64(-0.5)),
        ("median", np.array([True, False]), np.float64(0.5)),
        ("median", np.array([65504, 65472], np.float16), np.float32(65488)),
        ("median", np.array([256, 258], ml_dtypes.bfloat16), np.float32(257)),
        ("median", f32([-INF, INF]), np.float32(0)),
        ("median", f32([1, NAN, 2]), np.float32(NAN)),
        ("median", f32(7), np.float32(7)),
        ("median", f32([]), np.float32(NAN)),
        ("nanmedian", f32([7, NAN, 2, 5]), np.float32(5)),
        ("nanmedian", np.array([2**31 - 1] * 2, np.int32), np.float64(2147483647)),
        ("nanmedian", f32([NAN, -NAN]), np.float32(NAN)),
        ("nanmedian", f32([INF, NAN, INF]), np.float32(INF)),
        ("nanmedian", np.array([], np.int32), np.float64(NAN)),
    ],
)
def test_the_mean_of_the_middle_values(backend, op, x, expected):
    assert_same(backend.run(op, x), (expected, None))


@pytest.mark.parametrize(
    ("op", "row", "index"),
    [
        ("median", [1, 9, 4, 6], 2),
        ("median", [4, 1, 4, 4, 9], 0),
        ("median", [1, 2, -NAN, NAN, 3], 2),
        ("median", [1, -0.0, 0.0, 0.0, -1], 1),
        ("nanmedian", [NAN, 7, 2, NAN], 2),
        ("nanmedian", [-NAN, NAN], 0),
    ],
)
def test_the_lower_middle_value_and_its_first_position(backend, op, row, index):
    out, indices = backend.run(op, f32(row), 0, mode="min")
    assert_same((bits(out), indices), (bits(f32(row))[index], np.int64(index)))
    for axis in (None, [0]):
        out, indices = backend.run(op, f32(row), axis, mode="min")
        assert_same((bits(out), indices), (bits(f32(row))[index], None))


@pytest.mark.parametrize("op", ["quantile", "nanquantile"])
@pytest.mark.parametrize(
    ("x", "q", "expected"),
    [
        (f32([2, 3, INF]), [0.5, 1], f32([3, INF])),
        (f32([-INF, 2]), 0.75, f32(-INF)),
        (f32([-3e38, 3e38]), 0.5, f32(0)),
        (f32([-INF, INF]), [0.25, 0.5, 0.75], f32([-INF, 0, INF])),
        (f32([INF, INF]), 0.3, f32(INF)),
        (np.array([-(2.0**1023), 2.0**1023]), 0.75, np.float64(2.0**1022)),
        (np.array([-(2**63), 2**63 - 1]), [0, 0.5, 1], np.array([-(2.0**63), 0, 2.0**63])),
        (f32([1, 2]), [0.5], f32([1.5])),
        (f32([1, 2]), [], f32([])),
        (f32([]), [0, 1], f32([NAN, NAN])),
    ],
)
def test_interpolating_neither_overflows_nor_invents_a_nan(backend, op, x, q, expected):
    assert_same(backend.run(op, x, q), expected)


def test_the_rank_is_found_in_float64(backend):
    x = np.zeros(2**24 + 2, np.float32)
    x[-1] = 1
    assert_same(backend.run("quantile", x, 1), np.float32(1))


def test_nearest_rounds_a_half_to_the_even_rank(backend):
    q = [0.125, 0.375, 0.625, 0.875]
    out = backend.run("quantile", f32([0, 1, 2, 3, 4]), q, interpolation="nearest")
    assert_same(out, f32([0, 2, 2, 4]))


def test_quantiles_ascend_with_q(backend):
    x = np.random.default_rng(0).choice([0.1, 0.1 + 2**-55, 1 / 3, 1e9 / 7], (50, 6))
    out = backend.run("quantile", x, np.linspace(0, 1, 101).tolist(), 1)
    assert (np.diff(out, axis=0) >= 0).all()
    assert_same((out[0], out[-1]), (x.min(1), x.max(1)))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_extreme_values(backend, dtype):
    values = extremes(dtype)
    pairs = np.array(list(itertools.product(values, values)), dtype)
    for prefix in ("", "nan"):
        backend.check(f"{prefix}quantile", pairs, FRACTIONS, 1)
        out, indices = backend.check(f"{prefix}median", pairs, 1, True, "min")
        assert_same(bits(out), bits(np.take_along_axis(pairs, indices, 1)))


@pytest.mark.parametrize("length", [2, 16, 301, 5000])
def test_rows_in_any_order(backend, length):
    x = orders(length)
    backend.check("median", x, 1)
    backend.check("quantile", x, FRACTIONS, 1)
    rng = np.random.default_rng(0)
    x[rng.random(x.shape) < np.linspace(0, 1, len(x))[:, None]] = NAN
    for op in ("median", "nanmedian"):
        backend.check(op, x, 1, mode="min")
    backend.check("nanquantile", x, FRACTIONS, 1)


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize("axis", [None, 0, 2, -1, (0, 1), (3, 0), (0, 2), (0, 1, 3), (1,)])
def test_agrees_with_numpy(backend, axis, interpolation):
    rng = np.random.default_rng(0)
    x = rng.integers(-40, 40, (3, 8, 5, 7)) / 8
    holed = np.where(rng.random(x.shape) < 0.3, NAN, x)
    with warnings.catch_warnings(action="ignore"):  # Some rows are all NaN.
        for keepdim, values, prefix in [(False, x, ""), (True, holed, ""), (False, holed, "nan")]:
            theirs = getattr(np, f"{prefix}quantile")
            expected = theirs(values, FRACTIONS, axis, keepdims=keepdim, method=interpolation)
            out = backend.run(f"{prefix}quantile", values, FRACTIONS, axis, keepdim, interpolation)
            assert_same(out, expected)
            expected = getattr(np, f"{prefix}median")(values, axis, keepdims=keepdim)
            assert_same(backend.run(f"{prefix}median", values, axis, keepdim)[0], expected)


@pytest.mark.parametrize("axis", [None, 0, -1, [0, 2]])
def test_agrees_with_paddle(axis):
    paddle = pytest.importorskip("paddle")
    rng = np.random.default_rng(0)
    x = f32(rng.permutation(6 * 9 * 10).reshape(6, 9, 10))
    holed = np.where(rng.random(x.shape) < 0.1, NAN, x)
    calls = [("quantile", x, [0.25, 0.7], axis, True, how) for how in INTERPOLATIONS]
    calls += [("nanquantile", holed, 0.25, axis)]
    for mode in ("avg", "min"):
        calls += [("nanmedian", holed, axis, True, mode)]
        calls += [] if isinstance(axis, list) else [("median", x, axis, False, mode)]
    for op, values, *arguments in calls:
        expected = getattr(paddle, op)(paddle.to_tensor(values, place="cpu"), *arguments)
        result = getattr(opframe.ops, op)(values, *arguments)
        if isinstance(expected, tuple):
            assert_same(result, [part.numpy() for part in expected])
        else:
            assert_same(result, expected.numpy(), rtol=1e-6)


@pytest.mark.parametrize("op", ["median", "nanmedian"])
def test_torchs_argument_names_make_min_the_default(op):
    function, x = getattr(opframe.ops, op), f32([1, 9, 4, 6])
    assert function(x, axis=0) == 5
    assert function(x, dim=0) == (4, 2)
    assert function(input=x) == 4
    assert function(x, dim=0, mode="avg") == 5


@pytest.mark.parametrize(("axis", "shape"), [(0, (0,)), (1, (3,)), (None, ())])
def test_empty_rows_give_nan(backend, axis, shape):
    x = np.ones((3, 0), np.float32)
    assert_same(backend.run("median", x, axis)[0], np.full(shape, NAN, np.float32))
    assert_same(backend.run("nanquantile", x, [0, 1], axis), np.full((2, *shape), NAN, np.float32))


@pytest.mark.parametrize(
    ("op", "attrs", "message"),
    [
        ("median", {"mode": "max"}, "median: mode must be 'avg' or 'min', got 'max'"),
        ("median", {"axis": 1, "mode": "min"}, r"median: .* at least one element, got .*\(3, 0\)"),
        ("nanmedian", {"axis": 2}, r"nanmedian: axis must be in \[-2, 2\) .* got 2"),
        ("median", {"axis": [0, -2]}, r"median: axis must not name an axis twice, got \[0, -2\]"),
        ("median", {"axis": []}, "median: axis must name at least one axis"),
        ("quantile", {"q": 1.5}, r"quantile: .*q.* 1.*1\.5"),
        ("quantile", {"q": [0.5, -0.1]}, r"quantile: .*q.* 0.*-0\.1"),
        ("nanquantile", {"q": NAN}, r"nanquantile: .*q.*nan"),
        ("quantile", {"q": 0, "interpolation": "cubic"}, "one of linear, .* got 'cubic'"),
    ],
)
def test_bad_arguments_are_refused(backend, op, attrs, message):
    with pytest.raises(ValueError, match=message):
        backend.run(op, np.ones((3, 0), np.float32), **attrs)

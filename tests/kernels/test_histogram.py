from fractions import Fraction

import numpy as np
import pytest

import opframe
from tests.support import assert_same

DTYPES = ["float32", "float64", "int32", "int64"]
NAN, INF = np.nan, np.inf
LOW, HIGH = -(2**63), 2**63 - 1


def normal(size, dtype):
    """Many of these lie on the edges of bins."""
    return np.random.default_rng(0).normal(0, 20, size).round(1).astype(dtype)


@pytest.mark.parametrize(
    ("x", "dtype", "attrs", "expected"),
    [
        ([1, 2, 1], "int64", {"min": 0, "max": 3}, [0, 2, 1, 0]),
        ([1, 2, 1], "float32", {}, [2, 0, 0, 1]),
        ([2, 2, 5], "float32", {"min": 5, "max": 5}, [2, 0, 0, 1]),
        ([2, 2], "float32", {}, [0, 0, 2, 0]),
        (3, "int32", {}, [0, 1]),
        ([], "float32", {}, [0, 0, 0]),
        ([NAN, 1, NAN, 2], "float32", {}, [1, 0, 1]),
        ([NAN, NAN], "float32", {}, [0, 0]),
        ([-INF, 1, INF, 3, 3.5], "float32", {"min": 0, "max": 3}, [0, 1, 1]),
        ([0, 1, 2, 3], "int64", {"min": 0.5, "max": 2.5}, [1, 0, 1]),
        ([0, 1, 1, 2, 3], "int64", {"min": 0.5, "max": 3.5}, [2, 1, 1]),
        ([-2, -1, 0, 1], "int32", {"min": -1.5, "max": 0.5}, [1, 1]),
        ([0, 1], "int32", {"min": 0.25, "max": 0.75}, [0, 0]),
        ([0, 4], "int32", {"min": 0.5, "max": 0.5}, [1, 1]),
        ([2**60, 2**60 + 1, 2**61 + 1], "int64", {"min": 0.5, "max": 2.0**61}, [1, 1]),
        ([-0.1, 0, 0.1], "float32", {"min": -0.1, "max": 0.1}, [1, 2]),
        ([0, 1, 2], "float32", {"min": 1 - 1e-12, "max": 1 + 3e-12}, [1, 0]),
        ([-1e-45, -0.0, 0, 1e-45], "float32", {"min": -3, "max": 3}, [1, 3]),
        ([-5e-324, 0, 5e-324], "float64", {"min": -1.7e308, "max": 1.7e308}, [1, 2]),
        ([0.3], "float64", {"min": 0, "max": 1}, [0, 0, 1, 0, 0, 0, 0, 0, 0, 0]),
        ([0.1, 0.7], "float64", {"min": 0.1, "max": 0.7}, [1, 1]),
        ([1e30, 1e30], "float32", {}, [0, 2]),
        ([-3e38, -1e38, 1e38, 3e38], "float32", {}, [1, 1, 1, 1]),
        ([0, 1e-45, 3e-45], "float32", {}, [1, 2]),
        ([0, 2**29, 2**30], "int32", {}, [1, 0, 0, 0, 1, 0, 0, 1]),
        ([-5, 2**31 - 1], "int32", {"min": -1e10, "max": 1e10}, [1, 1]),
        ([LOW, -1, 0, HIGH], "int64", {}, [1, 1, 1, 1]),
        ([LOW, HIGH], "int64", {}, [2]),
        ([LOW, LOW], "int64", {}, [0, 2, 0]),
        ([True, False, True], "bool", {}, [1, 2]),
        ([0, 1, 1, 2, 3], "uint8", {"min": 0.5, "max": 3.5}, [2, 1, 1]),
        ([0, 127, 128, 255], "uint8", {"min": 0, "max": 256}, [2, 2]),
        ([-128, -1, 0, 127], "int8", {}, [2, 2]),
        ([0, 1], "int16", {"min": 1e-9, "max": 1 - 1e-9}, [0]),
        ([0, 2**31 - 1, 2**31, 2**32 - 1], "uint32", {"min": 0, "max": 2**32}, [2, 2]),
        ([0, 2**63 - 1, 2**63, 2**64 - 1], "uint64", {}, [2, 2]),
        ([0, 2**63 - 1, 2**63, 2**64 - 1], "uint64", {"min": 0, "max": 2.0**64}, [2, 2]),
        ([2**62 - 1, 2**62, 2**63 + 1], "uint64", {"min": 0, "max": 2.0**63}, [1, 1]),
        ([0, 4, 2**64 - 3], "uint64", {"min": -5, "max": 5}, [0, 2]),
        ([0, 2**64 - 3], "uint64", {"min": -5, "max": -0.5}, [0]),
        ([-65504, 0, 65504, NAN], "float16", {}, [1, 2]),
        ([1, 65504], "float16", {"min": 0, "max": 1e5}, [1, 1]),
        ([128, 129], "bfloat16", {"min": 0, "max": 257}, [1, 1]),
    ],
)
def test_examples(backend, x, dtype, attrs, expected):
    out = backend.check("histogram", np.array(x, dtype), bins=len(expected), **attrs)
    assert_same(out, np.array(expected))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("bins", [255, 30_522, 50_257, 1_000_003])
def test_whole_numbers_fill_unit_bins_evenly(backend, dtype, bins):
    out = backend.run("histogram", np.arange(bins).astype(dtype), None, bins, 0, bins)
    assert_same(out, np.ones(bins, "int64"))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int16"])
def test_every_value_of_a_narrow_type(backend, dtype):
    x = np.arange(2**16, dtype="uint16").view(dtype)
    with np.errstate(invalid="ignore"):
        backend.check("histogram", x, bins=791, min=-30.1, max=49)
        backend.check("histogram", x, np.ones(x.size, dtype), bins=100, min=0, max=1)


RANGES = [(0, 1), (-0.1, 0.1), (-30.1, 49), (1e-30, 7), (1e6, 1e6 + 3), (-3e38, 2e38), (0, 1e-41)]


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        *((dtype, *ends) for dtype in ("float32", "float64") for ends in RANGES),
        ("float64", -1.7e308, 1.1e308),
        ("float64", -5e-324, 1e300),
        ("float64", -1e-320, 3e-320),
        ("float64", 1e16, 1e16 + 6),
    ],
)
def test_floats_on_both_sides_of_every_edge(backend, dtype, low, high):
    for bins in (1, 2, 3, 100, 791):
        share = np.arange(bins + 1) / bins
        edges = (low * (1 - share) + high * share).astype(dtype)
        x = np.concatenate([edges, np.nextafter(edges, -INF), np.nextafter(edges, INF)])
        backend.check("histogram", x, None, bins, low, high)
        backend.check("histogram", edges, None, bins)


@pytest.mark.parametrize(("low", "high"), [(0.5, 2.0**62), (-(2.0**62), -0.25), (-100.1, 1e9)])
def test_integers_on_both_sides_of_every_edge_of_a_fractional_range(backend, low, high):
    for bins in (1, 3, 64, 1000):
        edges = [
            int(Fraction(low) + (Fraction(high) - Fraction(low)) * k / bins)
            for k in range(bins + 1)
        ]
        backend.check("histogram", np.add.outer(edges, [-1, 0, 1]), None, bins, low, high)


@pytest.mark.parametrize("bins", [5, 70_000])
@pytest.mark.parametrize("density", [False, True])
def test_deterministic_sums_are_repeatable(backend, monkeypatch, bins, density):
    rng = np.random.default_rng(0)
    x = normal(300_000, "float32")
    # These cancel, so that even a float32 result shows the order of the sum.
    weight = np.concatenate(
        [large := rng.standard_normal(100_000) * 1e14, rng.random(100_000), -large]
    )
    x[-100_000:] = x[:100_000]
    attrs = {"bins": bins, "density": density, "deterministic": True}
    first = backend.run("histogram", x, weight, **attrs)
    for threads in (1, 2, 7):
        monkeypatch.setenv("OPFRAME_NUM_THREADS", str(threads))
        assert_same(backend.run("histogram", x, weight, **attrs), first)
    backend.check("histogram", x, np.abs(weight), rtol=1e-6, **attrs)


def test_weights_are_summed_in_float64_and_a_density_has_area_one(backend):
    x, weight = np.float32([1, 1, 1, 2, 7]), np.float32([1e8, 1, -1e8, 3, 5])
    assert_same(backend.run("histogram", x, weight, 2, 0, 4), np.float32([1, 3]))
    assert_same(backend.run("histogram", x, weight, 2, 0, 4, True), np.float32([1 / 8, 3 / 8]))
    assert_same(backend.run("histogram", x, None, 2, 0, 4, True), np.float32([3 / 8, 1 / 8]))
    assert np.isnan(backend.run("histogram", x, None, 2, 8, 9, True)).all()
    assert_same(backend.run("histogram", x[:0], bins=2, density=True), np.float32([0, 0]))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("bins", [7, 1000, 12_160, 12_161, 100_000])
@pytest.mark.usefixtures("low_shared_memory")
def test_any_number_of_bins(backend, dtype, bins):
    x = normal(140_001, dtype)
    backend.check("histogram", x, bins=bins, min=-30.1, max=49)
    backend.check("histogram", x[:9000], np.abs(x[:9000]), bins, density=bins < 9999, rtol=1e-6)


@pytest.mark.parametrize("width", [49, 10**9 + 7, 2**53 + 1, 2**64 - 1])
@pytest.mark.parametrize("bins", [3, 49, 1000])
def test_integers_on_both_sides_of_every_edge(backend, width, bins):
    edges = [LOW + -(-k * width // bins) for k in range(bins + 1)]
    backend.check("histogram", np.array(edges + [max(e - 1, LOW) for e in edges]), bins=bins)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"bins": 0}, ValueError, "bins must be greater"),
        ({"bins": 2**40}, MemoryError, "bins must be at most"),
        ({"min": 5, "max": 3}, ValueError, "got min=5.0 and max=3.0"),
        ({"max": 1e39}, ValueError, "within"),
        ({"min": NAN}, ValueError, "min=nan"),
        ({"weight": np.ones(3)}, ValueError, r"weight must have the shape of input, \(2,\)"),
        ({}, opframe.DataError, "holds an infinity"),
    ],
)
def test_errors(backend, arguments, error, message):
    with pytest.raises(error, match=message):
        backend.run("histogram", np.float32([1, INF]), **arguments)


def test_a_deferred_infinity_is_raised_at_the_end(backend):
    with pytest.raises(opframe.DataError, match="infinity"), opframe.deferred_checks():
        out = backend.run("histogram", np.float32([-INF, 0, INF]), bins=3)
    assert out.shape == (3,)


@pytest.mark.parametrize("dtype", DTYPES)
def test_paddle_agrees_where_its_arithmetic_is_exact(dtype):
    paddle = pytest.importorskip("paddle")
    x = (normal(20_000, "float64").clip(-64, 64) * 8 // 1 / 8).astype(dtype)
    weight = np.abs(x)
    for attrs in ({}, {"bins": 49, "max": 49}, {"bins": 550, "min": -20, "max": 35}):
        expected = paddle.histogram(paddle.to_tensor(x), **attrs).numpy()
        assert_same(opframe.run("histogram", x, **attrs), expected)
        attrs = attrs | {"density": True}
        expected = paddle.histogram(paddle.to_tensor(x), weight=paddle.to_tensor(weight), **attrs)
        assert_same(opframe.run("histogram", x, weight, **attrs), expected.numpy(), rtol=1e-4)


@pytest.mark.large
def test_more_than_2_to_the_32_in_one_bin(cuda):
    import cupy

    x = cupy.zeros(2**32 + 5, "float32")
    x[-2:] = 1
    assert opframe.run("histogram", x, bins=3).tolist() == [2**32 + 3, 0, 2]

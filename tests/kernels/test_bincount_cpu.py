import ml_dtypes
import numpy as np
import pytest

import opframe
from opframe.kernels.bincount import cpu
from opframe.kernels.common import counting, owners, summing
from tests.support import Backend, assert_same

CPU = Backend("cpu")
LONG = cpu.MIN_GUESSED + 3
BINS = [
    1,
    *(counting.MAX_COPIED_BINS + step for step in (0, 1)),
    *(counting.MAX_WIDE_BINS + step for step in (0, 1)),
    counting.MAX_BINS_PER_ELEMENT * LONG + 1,
]


@pytest.fixture(autouse=True, params=[3, owners.MAX_READERS + 1])
def threads(request, monkeypatch):
    monkeypatch.setenv("OPFRAME_NUM_THREADS", str(request.param))


def draw(n, bins):
    x = np.random.default_rng(n).integers(bins, size=n)
    x[n // 2] = bins - 1
    return x


def whole_weights(n, dtype):
    """Their sums are exact in any order."""
    return np.random.default_rng(1).integers(-99, 99, n).astype(dtype)


@pytest.mark.parametrize("bins", BINS)
@pytest.mark.parametrize("n", [counting.MIN_PRIVATE_ELEMENTS - 1, cpu.MIN_GUESSED - 1, LONG])
def test_both_sides_of_each_threshold(n, bins):
    x = draw(n, bins)
    for weights in (None, whole_weights(n, np.float32)):
        CPU.check("bincount", x, weights)
        CPU.check("bincount", x, weights, length=bins)
        CPU.check("bincount", x, weights, minlength=bins + 5, deterministic=True)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_value_that_the_sample_misses(weighted):
    x, weights = draw(LONG, 10), np.zeros(LONG, np.float32) if weighted else None
    for outlier in (10, 76, 77, 78, 5000):
        x[-2] = outlier
        assert len(CPU.check("bincount", x, weights)) == outlier + 1


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("bins", [10, BINS[-2], BINS[-1]])
def test_a_bad_value_is_named_on_every_path(bins, weighted):
    x, weights = draw(LONG, bins), whole_weights(LONG, np.float32) if weighted else None
    x[-2] = -7
    for length in (None, bins):
        with pytest.raises(ValueError, match="negative, got -7"):
            CPU.run("bincount", x, weights, length=length)
    x[-2] = bins
    with pytest.raises(ValueError, match=f"got {bins}"):
        CPU.run("bincount", x, weights, length=bins)
    x[-2] = 10**12
    with pytest.raises(MemoryError, match=str(10**12)):
        CPU.run("bincount", x, weights)


def test_a_deferred_error_leaves_the_other_values_counted():
    with pytest.raises(ValueError, match="-1"), opframe.deferred_checks():
        counts = CPU.run("bincount", np.array([2, -1, 2]))
    assert counts.tolist() == [0, 0, 2]


def test_byte_counters_overflow_without_loss():
    x = draw(LONG, BINS[-2])
    x[::2] = x[::2] % 5
    CPU.check("bincount", x)
    CPU.check("bincount", np.sort(x))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_weights(dtype):
    CPU.check("bincount", draw(LONG, 100), whole_weights(LONG, dtype))


@pytest.mark.parametrize("bins", [3, BINS[-2]])
def test_int64_weights_are_summed_exactly_and_rounded_once(bins):
    weights = np.random.default_rng(2).integers(-(2**63), 2**63, LONG)
    CPU.check("bincount", draw(LONG, bins), weights)
    CPU.check("bincount", draw(LONG, bins), weights | 2**62)
    CPU.check("bincount", draw(LONG, bins), weights >> 62)


@pytest.mark.parametrize("n", [1000, 2 * BINS[-2]])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_bins_are_taken_in_turns_when_scratch_is_short(n, dtype, monkeypatch):
    monkeypatch.setattr(summing, "SCRATCH_BYTES", 1 << 16)
    bins = BINS[-2] if n < BINS[-2] else 5 * n
    x = draw(n, bins)
    x[::2] %= BINS[-2] // 2  # The first bins are dense and the others sparse.
    CPU.check("bincount", x, whole_weights(n, dtype))


@pytest.mark.parametrize("bins", [3, 5000, BINS[-2]])
def test_deterministic_sums_do_not_depend_on_the_thread_count(bins, monkeypatch):
    x, weights = draw(LONG, bins), np.random.default_rng(3).standard_normal(LONG)
    expected = CPU.check("bincount", x, weights, deterministic=True, rtol=1e-7)
    for threads in (1, 2, 7):
        monkeypatch.setenv("OPFRAME_NUM_THREADS", str(threads))
        assert_same(CPU.run("bincount", x, weights, deterministic=True), expected)

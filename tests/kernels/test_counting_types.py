"""bincount and number_count on ids of every integer type and bool, and on every type of weight."""

import numpy as np
import pytest

import opframe
from opframe.kernels.common.dtypes import COUNTABLE
from opframe.kernels.common.ids import ID_LIMITS
from tests.support import assert_same

LONG = 600_011


def draw(dtype, n, bins=2**16):
    return np.random.default_rng(n).integers(0, min(bins, ID_LIMITS[np.dtype(dtype)]), n, dtype)


def test_bools_are_counted(backend):
    assert_same(backend.run("bincount", np.array([True, False, True])), [1, 2])


@pytest.mark.parametrize("n", [3, LONG])
def test_any_byte_but_zero_is_true(backend, n):
    x = np.resize(np.uint8([255, 0, 2]), n).view(bool)
    false = len(x[1::3])
    assert_same(backend.run("bincount", x), [false, n - false])
    assert_same(backend.run("bincount", x, x), [0.0, n - false])
    assert_same(backend.run("bincount", x, x, length=10**6)[:3], [0.0, n - false, 0])
    assert_same(backend.run("number_count", x, 1), [false])


@pytest.mark.parametrize("dtype", [d for d in COUNTABLE if np.dtype(d).itemsize <= 2])
def test_the_last_value_of_a_narrow_type_has_a_bin(backend, dtype):
    limit = ID_LIMITS[np.dtype(dtype)]
    x = np.array([limit - 1, 0, limit - 1], dtype)
    assert_same(backend.check("bincount", x)[[0, -1]], [1, 2])
    backend.check("bincount", x, length=2 * limit + 1)


@pytest.mark.parametrize("bins", [2, 200, 2**16])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "uint16"])
def test_long_narrow_ids(backend, dtype, bins):
    x = draw(dtype, LONG, bins)
    backend.check("bincount", x[1:], minlength=3)
    backend.check("bincount", x, length=2**16)
    backend.check("bincount", np.sort(x), minlength=5000)
    backend.check("number_count", x, 100)


@pytest.mark.parametrize(("dtype", "weights"), [("uint8", "float32"), ("uint16", "int8")])
def test_long_narrow_ids_with_weights(backend, dtype, weights):
    x = draw(dtype, LONG)
    backend.check("bincount", x, (x % 11 - 5.0).astype(weights))


@pytest.mark.parametrize(
    ("dtype", "weights"), [("uint16", "int8"), ("uint16", "bool"), ("uint32", None)]
)
@pytest.mark.parametrize("n", [70_000, 2**21 + 5])
def test_narrow_ids_in_more_bins_than_a_block_holds(cuda, low_shared_memory, dtype, weights, n):
    x = draw(dtype, n)
    cuda.check("bincount", x, weights and (x % 11 - 5.0).astype(weights), length=2**16)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "uint64"])
def test_integer_weights_are_summed_exactly(backend, dtype):
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    weights = np.array([high, high, low, low, high], dtype)
    sums = backend.run("bincount", np.array([0, 0, 1, 1, 0]), weights)
    assert_same(sums, [float(3 * high), float(2 * low)])


@pytest.mark.parametrize("n", [3, LONG])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_a_negative_id_is_not_taken_for_a_large_one(backend, dtype, n):
    x = np.ones(n, dtype)
    x[n // 2] = -2
    for size in ({}, {"length": 70_000}):
        with pytest.raises(opframe.DataError, match=r"got -2$"):
            backend.run("bincount", x, **size)
    assert backend.check("number_count", x, 70_000).sum() == n - 1


@pytest.mark.parametrize(("dtype", "value"), [("uint32", 2**32 - 1), ("uint64", 2**64 - 1)])
def test_a_large_unsigned_id_is_not_taken_for_a_negative_one(backend, dtype, value):
    x = np.array([1, value], dtype)
    with pytest.raises(opframe.DataError, match=rf"\[0, 5\), got {value}$"):
        backend.run("bincount", x, length=5)
    assert_same(backend.run("number_count", x, 2), [0, 1])
    if dtype == "uint64":
        with pytest.raises(MemoryError, match=f"the value {value} in x"):
            backend.run("bincount", x)


def test_number_count_has_room_for_more_tokens_than_their_type_holds(backend):
    assert_same(backend.run("number_count", np.ones(300, "uint8"), 2), [0, 300])


@pytest.mark.large
def test_more_than_2_to_the_32_bytes(cuda):
    import cupy

    n = 2**32 + 5
    x = cupy.full(n, 3, "uint8")
    x[-1] = 4
    assert opframe.run("bincount", x).tolist() == [0, 0, 0, n - 1, 1]

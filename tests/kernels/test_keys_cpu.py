import ml_dtypes
import numpy as np
import pytest

from opframe.kernels.common import keys, simd
from opframe.kernels.common.dtypes import FLOATS, ORDERED
from opframe.kernels.common.loops import loop
from tests.support import assert_same


def edge_values(dtype):
    if dtype in FLOATS:
        info = ml_dtypes.finfo(dtype)
        x = np.array([0, info.smallest_subnormal, 1, info.max, np.inf, np.nan], dtype)
        return np.concatenate([x, -x])
    if dtype == "bool":
        return np.array([True, False])
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array([high, high // 2 + 1, high // 2, 1, 0, low + 1, low], dtype)


def ranks(x):
    """Each value's place among the distinct ones. All NaNs are one value, the last."""
    return np.unique(x.astype(float) if x.dtype.name in FLOATS else x, return_inverse=True)[1]


@loop
def both_ways(bits, order, singly, at_once):
    for i in range(len(bits)):
        singly[i] = keys.key_of(np.int64(bits[i]), order, simd.itemsize(bits))
    simd.store(at_once, 0, keys.key_of(simd.load(bits, 0), order, simd.itemsize(bits)))


@pytest.mark.parametrize("dtype", ORDERED)
def test_keys_sort_as_values_do(dtype):
    x = np.resize(edge_values(dtype), simd.VECTOR_BYTES // np.dtype(dtype).itemsize)
    bits = keys.as_bits(x)
    singly, at_once = np.empty(len(x), np.int64), np.empty_like(bits)
    both_ways(bits, keys.order_of(x.dtype), singly, at_once)
    assert_same(singly, at_once.astype(np.int64))
    assert_same(np.unique(singly, return_inverse=True)[1], ranks(x))

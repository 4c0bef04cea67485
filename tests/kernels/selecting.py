"""What the tests of the selecting ops share."""

import ml_dtypes
import numpy as np

from opframe.kernels.common.dtypes import FLOATS, ORDERED
from tests.kernels.arrangements import ARRANGEMENTS

NAN, INF = np.nan, np.inf
FLOAT_DTYPES = [np.dtype(name) for name in FLOATS]
DTYPES = [np.dtype(name) for name in ORDERED]
INTERPOLATIONS = ["linear", "lower", "higher", "nearest", "midpoint"]


def f32(values):
    return np.array(values, np.float32)


def bits(array):
    return array.view(f"u{array.itemsize}")


def extremes(dtype):
    """Values whose order is easily got wrong. The NaNs differ in sign and payload."""
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([least, least + 1, 0, 1, most // 2, most // 2 + 1, most - 1, most], dtype)
    info = ml_dtypes.finfo(dtype)
    sizes = [0.0, info.smallest_subnormal, info.tiny, 1.5, info.max, INF, NAN, NAN]
    values = np.array(sizes, dtype)
    bits(values)[-1] += 1
    return np.concatenate([values, (bits(values) | 1 << 8 * dtype.itemsize - 1).view(dtype)])


def orders(length):
    """float32 rows: distinct, constant, narrow, mostly -inf, and in each arrangement."""
    rng = np.random.default_rng(length)
    normal = rng.standard_normal(length)
    masked = np.where(rng.random(length) < 0.01, normal, -INF)
    rows = [normal, np.full(length, 3), 1 + rng.random(length) / 2**16, masked]
    return f32(rows + [arrange(max(length, 3), 1000)[:length] for arrange in ARRANGEMENTS])

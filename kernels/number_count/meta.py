from typing import Any

import numpy as np

import opframe

OVERFLOW = "expert {0} has more tokens than int32 can count; pass numbers as int64"
INT32, INT64 = np.dtype("int32"), np.dtype("int64")


def number_count(numbers: Any, upper_range: int) -> opframe.TensorMeta:
    return opframe.TensorMeta((upper_range,), numbers.dtype if numbers.dtype == INT32 else INT64)

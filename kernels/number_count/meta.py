from typing import Any

import opframe

OVERFLOW = "expert {0} has more tokens than int32 can count; pass numbers as int64"


def number_count(numbers: Any, upper_range: int) -> opframe.TensorMeta:
    return opframe.TensorMeta((upper_range,), numbers.dtype)

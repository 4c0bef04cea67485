"""The dtypes that opframe knows. They are NumPy's, so each compares equal to its name."""

from collections.abc import Iterable
from typing import Any

import ml_dtypes
import numpy as np

from .errors import OpTypeError

# The dtypes that NumPy lacks. Its protocols cannot name them, so they travel as their bits.
EXTENSIONS = tuple(
    map(np.dtype, (ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2))
)

DTYPES: dict[str, np.dtype] = {
    name: np.dtype(name)
    for name in (
        *("bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64"),
        *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
        *("float8_e4m3fn", "float8_e5m2"),
    )
}
# CuPy has no float8, so one of its arrays holds them as bytes, and only a `Tensor` knows better.
HELD_AS_BYTES = dict.fromkeys(EXTENSIONS[1:], DTYPES["uint8"])
# Each by its name and by itself. Equal dtypes may differ in their scalar type or their metadata,
# which must not pass from one call to another.
STANDARD: dict[Any, np.dtype] = {**DTYPES, **{dtype: dtype for dtype in DTYPES.values()}}


def as_dtype(dtype: Any) -> np.dtype:
    """The dtype meant by a name, a scalar type, or any array library's own dtype object."""
    if isinstance(dtype, type):
        dtype = np.dtype(dtype)
    # torch and Paddle print theirs as "torch.float32" and "paddle.float32".
    found = DTYPES.get(str(dtype).rpartition(".")[2])
    if found is None:
        raise OpTypeError(f"dtype must be one of {', '.join(DTYPES)}; got {dtype!r}")
    return found


def names(dtypes: Iterable[np.dtype]) -> str:
    """Dtypes as a message lists them."""
    return ", ".join(map(str, dtypes))


def bits_of(dtype: np.dtype) -> np.dtype:
    """A dtype of the same width that every library can carry: `uint16` for bfloat16."""
    return DTYPES[f"uint{8 * dtype.itemsize}"] if dtype in EXTENSIONS else dtype

"""How kernels see a dtype: see `Order` in row.cuh."""

import numpy as np

from ...sort.cuda import BITS, NARROW, WIDE

QUAD = 4
# Kernels are compiled for each float and each width of integer. These stand for all of them.
TYPES = ("bfloat16", "float64", "uint8")


def element_type(dtype: np.dtype) -> np.dtype:
    return BITS[dtype.itemsize] if dtype.kind in "biu" else dtype


def key_type(dtype: np.dtype) -> np.dtype:
    return WIDE if dtype.itemsize == 8 else NARROW


def flip_for(dtype: np.dtype, largest: bool = False) -> int:
    sign = 1 << 8 * dtype.itemsize - 1
    return (sign if dtype.kind == "i" else 0) ^ (2 * sign - 1 if largest else 0)


def quads_in(length: int) -> int:
    """The most quads that a row touches, wherever it starts."""
    return (length + 2 * (QUAD - 1)) // QUAD


def power_of_two_from(number: int) -> int:
    return 1 << max(number - 1, 0).bit_length()

"""What the steps of unique hand each other."""

from typing import NamedTuple

import numpy as np

from opframe import Tensor


class Wanted(NamedTuple):
    """Which parts of `Groups` to make, and the dtype of all but the values."""

    values: bool
    firsts: bool
    inverse: bool
    counts: bool
    dtype: np.dtype


class Groups(NamedTuple):
    """`size` groups of equal elements. A part that was not wanted is None."""

    size: int
    values: Tensor | None
    firsts: Tensor | None
    inverse: Tensor | None
    counts: Tensor | None


class Slices(NamedTuple):
    """The `length` slices of an array, each as a string of bits that sorts as the slice does.

    A slice has `columns` elements, in stretches of `inner`. Each adds `digit` bits to the string:
    its key less `base`. A slice that holds a NaN ends with its position, in 64 more bits.
    """

    length: int
    columns: int
    inner: int
    digit: int
    base: int

"""Inputs known only by `__array__` or `__array_interface__`."""

import numpy as np
import pytest

import opframe
from tests.support import assert_same


class Column:
    """As much of a pandas Series as opframe asks for."""

    def __init__(self, values):
        self.values, self.shape, self.ndim = values, np.shape(values), np.ndim(values)

    def __array__(self, dtype=None, copy=None):
        return self.values


class Picture:
    def __init__(self, values):
        self.values = values

    @property
    def __array_interface__(self):
        return self.values.__array_interface__


@pytest.mark.parametrize("disguise", [Column, Picture])
def test_it_goes_in_with_no_copy_and_gives_a_numpy_array(disguise):
    values = np.int64([2, 9, 0, 9, 2])[::2]
    assert opframe.to_tensor(disguise(values)).ptr == values.ctypes.data
    for _ in range(40):  # Past the point where a call is given a shortcut.
        counts = opframe.run("bincount", disguise(values))
    assert type(counts) is np.ndarray
    assert_same(counts, np.int64([1, 0, 2]))
    assert_same(opframe.run("add_n", [disguise(values)] * 5), 5 * values)
    assert values.flags.writeable


def test_it_may_stand_for_an_attribute():
    repeated = opframe.run("repeat_interleave", np.int64([4, 5]), Column(np.int64([2, 1])))
    assert_same(repeated, np.int64([4, 4, 5]))


def test_it_is_never_written_to():
    values = np.float32([1, 2])
    with pytest.raises(ValueError, match="add_n: out is read-only"):
        opframe.run("add_n", [values, values], out=Column(values))
    assert values.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.array([1, None]), "x must have one of the dtypes|no cpu kernel for object"),
        (np.ma.masked_equal([1, 2], 2), "x is a masked array"),
        ([1, 2], "x cannot be read by NumPy"),
    ],
)
def test_what_holds_no_plain_numbers_is_refused(values, message):
    with pytest.raises(TypeError, match=message):
        opframe.run("bincount", Column(values))

import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import opframe
from opframe import half
from opframe.kernels.common import simd
from tests.support import assert_same

HALVES = [np.float16, ml_dtypes.bfloat16]


@opframe.jit
def copy_singly(x, out):
    for i in range(len(x)):
        half.store(out, i, half.load(x, i))


@opframe.jit
def copy_in_vectors(x, out):
    for i in range(0, len(x), simd.lanes(x)):
        simd.store(out, i, simd.load(x, i))


def convert(copy, x, dtype):
    out = np.empty(len(x), dtype)
    copy(half.view(x), half.view(out))
    return out


@pytest.mark.parametrize("copy", [copy_singly, copy_in_vectors])
@pytest.mark.parametrize("dtype", HALVES)
def test_every_half_and_every_tie_converts_as_in_numpy(dtype, copy):
    halves = np.arange(2**16, dtype=np.uint16).view(dtype)
    tops = np.arange(2**20, dtype=np.uint32) << 12  # They include all ties of normal halves.
    singles = np.concatenate([tops - 1, tops, tops + 1]).view(np.float32)
    with np.errstate(all="ignore"):
        assert_same(convert(copy, halves, np.float32), halves.astype(np.float32))
        rounded, expected = convert(copy, singles, dtype), singles.astype(dtype)
        differ = rounded.view(np.uint16) != expected.view(np.uint16)
        assert np.isnan(singles[differ]).all() and np.isnan(rounded[differ]).all()


@pytest.mark.parametrize("dtype", HALVES)
def test_a_float64_is_rounded_once(dtype):
    step = float(ml_dtypes.finfo(dtype).eps)
    near_ties = [1 + step / 2 + 2**-40, -1 - 3 * step / 2 + 2**-40, 1 + step / 2]
    doubles = np.array([*near_ties, 1e300, -1e-300, np.inf, np.nan])
    expected = np.array([1 + step, -1 - step, 1, np.inf, -0.0, np.inf, np.nan], dtype)
    assert_same(convert(copy_singly, doubles, dtype), expected)


def test_float16_on_a_cpu_without_instructions_for_it():
    script = (
        "from tests.kernels.test_half_cpu import *\n"
        "for copy in copy_singly, copy_in_vectors:\n"
        "    test_every_half_and_every_tie_converts_as_in_numpy(np.float16, copy)"
    )
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run(
        [sys.executable, "-c", script], env=plain, cwd=Path(__file__).parents[2], check=True
    )


def test_bounds_checks_cover_both_ends_of_a_vector():
    checked = opframe.jit(lambda x, i: simd.bitmask(simd.load(x, i) > 0), boundscheck=True)
    x = np.ones(20, np.int32)
    assert checked(x, 4) == 0xFFFF
    for i in (-1, 5):
        with pytest.raises(IndexError):
            checked(x, i)

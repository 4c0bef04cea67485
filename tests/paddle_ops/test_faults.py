"""An op that fails raises an OpError, and the next call works."""

import ml_dtypes
import numpy as np
import pytest

import opframe
from opframe import BackendError
from opframe.registry import lookup
from tests.support import assert_same

X = np.ones(3, np.float32)
FAULTS = {
    "check": (ValueError, r"x has 3 elements, and false \(.*faults.cc:8\)"),
    "bare check": (ValueError, r'expected how != "bare check" \(.*faults.cc:9\)'),
    "enforce": (ValueError, "5% of enforce"),
    "throw": (ValueError, "no float32"),
    "exception": (BackendError, "threw an exception: vector"),
    "number": (BackendError, "no std::exception"),
    "exit": (BackendError, r"called exit\(-1\) \(.*faults.cc:14\)"),
    "std::exit": (BackendError, r"called exit\(2\)"),
    "abort": (BackendError, r"called abort\(\)"),
    "data": (TypeError, r"must have the dtype int16, got float32 \(.*faults.cc:17\)"),
    "dispatch": (TypeError, "counting takes uint8, int8, int16, int32, int64; got float32"),
    "memory": (MemoryError, "needs 4.19e.06 GiB"),
    "negative": (ValueError, "a size is negative"),
    "slice": (ValueError, "cannot slice rows 0 to 99 of 3"),
    "reshape": (ValueError, "does not hold 3 elements"),
    "broadcast": (ValueError, "paddle::add: operands could not be broadcast"),
    "undefined": (ValueError, "not defined"),
    "grown": (ValueError, r"gave the shape \(1000,\) to a tensor of \(3,\)"),
    "shape": (BackendError, r"float32 of shape \(1,\), but float32 of shape \(3,\) was inferred"),
    "dtype": (BackendError, r"float64 of shape \(3,\), but float32"),
    "count": (BackendError, r"must return \(out\), got 2"),
    "nothing": (BackendError, "out has no memory"),
}


@pytest.fixture(autouse=True)
def ops(load):
    load("faults.cc")


def test_each_fault_is_an_op_error_and_leaks_nothing(backend):
    library = lookup.find("fail").functions["meta"].__self__.library
    for how, (kind, message) in FAULTS.items():
        with pytest.raises(kind, match=f"^fail: .*{message}") as caught:
            backend.run("fail", X, how)
        assert isinstance(caught.value, opframe.OpError)
        assert backend.run("fail", X, "").shape == X.shape
        assert not library.lent


def test_a_declaration_that_does_not_suit_its_functions():
    with pytest.raises(ValueError, match=r"faults.cc:\d+: no_infer: SetInferShapeFn is needed"):
        opframe.run("no_infer", X, X)
    with pytest.raises(BackendError, match="too_few: a function takes more arguments"):
        opframe.run("too_few", X)
    with pytest.raises(TypeError, match="float8_e5m2"):
        opframe.run("fail", X.astype(ml_dtypes.float8_e5m2), "")


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_types_round_as_numpys_do(dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        assert_same(opframe.run("polynomial", x), x * x / dtype(3) - x)


def test_complex_arithmetic():
    x = np.array([1 + 2j, -3j, 1e100 + 1e99j])
    assert_same(opframe.run("polynomial", x), x * x / 3 - x, rtol=1e-15)

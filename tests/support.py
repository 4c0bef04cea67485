"""What the tests share: running an op on either backend, and comparing results."""

import os
import tracemalloc

import numpy as np
import pytest

import opframe
from opframe.backends.cuda import device
from opframe.registry import lookup

GUARDED = os.environ.get("OPFRAME_GUARD") == "1"
MAX_SCRATCH = 64 << 20


def require_cuda():
    """Skip a test that needs a GPU if there is none, or fail it under OPFRAME_REQUIRE_CUDA=1."""
    if lacks := device.missing():
        stop = pytest.fail if os.environ.get("OPFRAME_REQUIRE_CUDA") == "1" else pytest.skip
        stop(f"needs CUDA: {', and '.join(lacks)}")


def assert_same(actual, expected, rtol=None):
    """Equal in dtype, shape and bits (any NaN equals any other), or within `rtol`."""
    if isinstance(actual, (tuple, list)):
        assert isinstance(expected, (tuple, list))
        for a, e in zip(actual, expected, strict=True):
            assert_same(a, e, rtol)
        return
    if expected is None:
        assert actual is None
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
        return
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    with np.errstate(invalid="ignore"):
        a, e = (x.astype(wide).ravel().view(np.float64) for x in (actual, expected))
    if rtol is not None:
        np.testing.assert_allclose(a, e, rtol=rtol)
        return
    np.testing.assert_array_equal(a, e)
    np.testing.assert_array_equal(np.signbit(a) & (a == 0), np.signbit(e) & (e == 0))


def map_arrays(function, kind, value):
    if isinstance(value, (list, tuple)):
        make = getattr(value, "_make", type(value))
        return make(map_arrays(function, kind, item) for item in value)
    return function(value) if isinstance(value, kind) else value


def reference(op, *args, **kwargs):
    """What the op's NumPy reference gives for a call."""
    found = lookup.find(op)
    inputs, attrs, _ = found.schema.bind(args, kwargs)
    result = found.function("reference")(*inputs, **attrs)
    return tuple(result) if found.tuple_if and attrs[found.tuple_if] else result


def assert_bounded_scratch(op, *args):
    """A CPU call's result. The test fails if the call took more than MAX_SCRATCH besides."""
    opframe.run(op, *args)  # Compiling allocates too.
    tracemalloc.start()
    try:
        result = opframe.run(op, *args)
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak - kept <= MAX_SCRATCH, f"{op} took {peak - kept} bytes of scratch"
    return result


class Backend:
    """Runs ops on one backend, with NumPy arrays in and out."""

    def __init__(self, name):
        self.name = name

    def tensor(self, array, dtype=None):
        return opframe.to_tensor(array, dtype, place=self.name)

    def run(self, op, *args, **kwargs):
        args = map_arrays(self.tensor, np.ndarray, args)
        kwargs = {k: map_arrays(self.tensor, np.ndarray, v) for k, v in kwargs.items()}
        return map_arrays(opframe.Tensor.numpy, opframe.Tensor, opframe.run(op, *args, **kwargs))

    def check(self, op, *args, rtol=None, **kwargs):
        """Run a call, and compare it with the reference."""
        result = self.run(op, *args, **kwargs)
        assert_same(result, reference(op, *args, **kwargs), rtol)
        return result

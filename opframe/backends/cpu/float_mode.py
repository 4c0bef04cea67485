"""Keeps subnormals, whatever mode torch or JAX has left a thread's floating point in."""

import ctypes
import functools
import math
import sys
from collections.abc import Callable
from typing import Any

SUBNORMAL = math.ulp(0.0)
# More than any platform's fenv_t.
ENVIRONMENT_BYTES = 64


@functools.cache
def libc() -> Any:
    return ctypes.CDLL(None)


def use_ieee() -> Callable[[], Any] | None:
    """Stop this thread from flushing subnormals to zero, if it does. Returns what undoes that."""
    if SUBNORMAL + SUBNORMAL or sys.platform != "linux":
        return None
    saved = ctypes.create_string_buffer(ENVIRONMENT_BYTES)
    libc().fegetenv(saved)
    libc().fesetenv(ctypes.c_void_p(-1))  # FE_DFL_ENV
    return functools.partial(libc().fesetenv, saved)

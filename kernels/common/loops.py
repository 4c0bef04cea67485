"""Decorators for compiled loops that allocate nothing, and so need count no references."""

from collections.abc import Callable
from typing import Any

from numba.extending import register_jitable

import opframe


def loop(fn: Callable[..., Any]) -> Any:
    """A function that Python calls."""
    return opframe.jit(fn, _nrt=False)


def subroutine(fn: Callable[..., Any]) -> Any:
    """A function that only compiled code calls. With no wrappers, it compiles much faster."""
    return register_jitable(_nrt=False, no_cfunc_wrapper=True)(fn)

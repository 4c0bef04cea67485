"""A short wait without sleeping and without the GIL, for the pool's threads.

A sleeping thread takes tens of microseconds to wake, and so does one that finds the GIL taken.
A flag is a `bytearray(1)`. It is only a hint: the pool's queue and locks decide who does what.
"""

import os
import time
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import jit

# Longer than the Python between two ops, and than the usual gap between two threads' finishes.
PATIENCE_NS = 200_000
MONOTONIC = getattr(time, "CLOCK_MONOTONIC", None)


def load() -> Callable[[bytearray, bytearray, int], None]:
    """`spin`, compiled here and now: a worker must not import or compile between calls."""
    if config.DISABLE_JIT or MONOTONIC is None or not hasattr(os, "sched_yield"):
        return lambda awaited, released, delay_ns: None
    spin(flag := bytearray(1), flag, 0)
    return spin


@jit(allocates=False)
def spin(awaited: bytearray, released: bytearray, delay_ns: int) -> None:
    """Set `released`, now that the GIL is free. Return `delay_ns` after `awaited` is set.

    It gives up after PATIENCE_NS, and meanwhile leaves the CPU to any thread that wants it.
    """
    released[0] = True
    deadline = _now() + PATIENCE_NS
    while True:
        now = _now()
        if awaited[0]:
            deadline = min(deadline, now + delay_ns)
        if now >= deadline:
            return
        _yield()  # LLVM cannot see into it, and so reads the flag again.


@intrinsic
def _now(typing: Any) -> Any:
    """`time.monotonic_ns()`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        clock, long = context.get_constant(types.intc, MONOTONIC), cgutils.intp_t
        timespec = cgutils.alloca_once(builder, long, size=2)
        _call_libc(builder, "clock_gettime", clock, timespec)
        seconds, rest = (builder.load(builder.gep(timespec, [long(i)])) for i in (0, 1))
        return builder.add(builder.mul(seconds, long(10**9)), rest)

    return types.intp(), emit


@intrinsic
def _yield(typing: Any) -> Any:
    """`os.sched_yield()`. The cache could not hold a call through `types.ExternalFunction`."""
    return types.intc(), lambda context, builder, *_: _call_libc(builder, "sched_yield")


def _call_libc(builder: Any, name: str, *args: Any) -> Any:
    prototype = ir.FunctionType(ir.IntType(32), [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), args)

"""`opframe.jit`: Numba's compiler with our disk cache.

Numba's own cache fails where nothing is writable, and serves stale code after an edit to a helper
in another file.
"""

import os
import pickle
import sys
from collections.abc import Callable
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, config, serialize
from numba.core.compiler_lock import global_compiler_lock

from opframe import cache
from opframe.cpu.fingerprint import OpaqueError, fingerprint

# Numba's environment settings that change the code it emits.
SETTINGS = ("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "ENABLE_AVX", "LOOP_VECTORIZE", "OPT", "USING_SVML")


def jit(fn: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile `fn` at its first call for each set of argument types, or load it from the cache.

    Use it bare or with the options of `numba.njit`. The function runs without the GIL.
    """
    if fn is None:
        return lambda fn: jit(fn, **options)
    cached = options.pop("cache", True)
    dispatcher = numba.njit(**{"nogil": True, **options})(fn)
    if cached and not config.DISABLE_JIT:
        dispatcher._cache = _DiskCache(dispatcher)
    return dispatcher


class _DiskCache(caching.NullCache):
    """One function's entries. Numba calls it under its compiler lock."""

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher
        self.names: dict[Any, str] = {}
        # Each state of the function and its globals in which a signature was compiled.
        self.fingerprints: set[str] = set()

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        fn = self.dispatcher.py_func
        try:
            code = fingerprint(self.dispatcher)
            arguments = fingerprint(getattr(signature, "args", signature))
        except OpaqueError:
            return None
        self.fingerprints.add(code)
        name = self.names[signature] = cache.key(
            fn.__module__,
            self.dispatcher.__qualname__,
            code,
            arguments,
            repr(signature),
            context.codegen().magic_tuple(),
            [repr(getattr(config, setting)) for setting in SETTINGS],
            (sys.version, numba.__version__, llvmlite.__version__, np.__version__),
        )
        # Symbols are named after the function and a counter, so two closures compiled by two
        # processes can get one name, and a process that loads both would run one for the other.
        fn.__qualname__ = f"{self.dispatcher.__qualname__}_{code[:12]}"
        content = cache.load("cpu", name)
        if content is None:
            return None
        try:
            payload = pickle.loads(content)
        except Exception:  # It names a class or a module that has since moved.
            return None
        return compiler.CompileResult._rebuild(context, *payload)

    def save_overload(self, signature: Any, result: Any) -> None:
        name = self.names.pop(signature, None)
        if name is None or result.lifted or result.library.has_dynamic_globals:
            return
        cache.store("cpu", name, serialize.dumps(result._reduce()))


# A child forked while another thread compiles would wait for that thread's lock for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock._at_fork_reinit,
    )

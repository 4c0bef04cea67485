"""`opframe.jit`: Numba's compiler with our disk cache.

Numba's own cache fails where nothing is writable, and serves stale code after an edit to a helper
in another file.
"""

import contextlib
import pickle
import sys
from collections.abc import Callable
from typing import Any

import llvmlite
import numba
import numpy as np
import numpy.ma  # Numba would import it at a first call, outside set-up.
from numba import config

from ...core.first_use import uninterrupted
from .. import cache
from . import numba_internals
from .fingerprint import Fingerprint, OpaqueError

# Numba's environment settings that change the code it emits.
SETTINGS = ("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "ENABLE_AVX", "LOOP_VECTORIZE", "OPT", "USING_SVML")


def jit(fn: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile `fn` at its first call for each set of argument types, or load it from the cache.

    Use it bare or with the options of `numba.njit`. The function runs without the GIL. With
    `allocates=False` it may make no array, and compiles and is called more quickly.
    """
    if fn is None:
        return lambda fn: jit(fn, **options)
    cached = options.pop("cache", True)
    if not options.pop("allocates", True):
        options |= numba_internals.NO_ALLOCATION
    dispatcher = numba.njit(**{"nogil": True, **options})(fn)
    if not config.DISABLE_JIT:
        # Numba imports and registers much of itself in a first compile, and cannot resume that.
        dispatcher.compile = uninterrupted()(dispatcher.compile)
        if cached and numba_internals.AVAILABLE:
            numba_internals.set_cache(dispatcher, _DiskCache(dispatcher))
    return dispatcher


class _DiskCache(numba_internals.NullCache):
    """One function's entries. Numba calls it under its compiler lock."""

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher
        self.names: dict[Any, str] = {}
        # Each state of the function and its globals in which a signature was compiled or loaded.
        self.digests: set[str] = set()

    def load_overload(self, signature: Any, context: Any) -> Any:
        self.names.pop(signature, None)
        with contextlib.suppress(OpaqueError):
            self.names[signature] = self._name(signature, context)
        content = cache.load("cpu", self.names[signature]) if signature in self.names else None
        if content is None:
            return None
        try:
            payload = pickle.loads(content)
        except Exception:  # It names a class or a module that has since moved.
            return None
        return numba_internals.rebuild(context, payload)

    def save_overload(self, signature: Any, result: Any) -> None:
        name = self.names.pop(signature, None)
        if name is not None and (content := numba_internals.dump(result)):
            cache.store("cpu", name, content)

    def _name(self, signature: Any, context: Any) -> str:
        code = Fingerprint(self.dispatcher)
        self.digests.add(code.digest)
        if any(map(_is_out_of_date, code.helpers)):
            raise OpaqueError
        return cache.key(
            (self.dispatcher.__module__, self.dispatcher.__qualname__, code.digest),
            (repr(signature), Fingerprint(getattr(signature, "args", signature)).digest),
            context.codegen().magic_tuple(),
            [getattr(config, setting) for setting in SETTINGS],
            (sys.version, numba.__version__, llvmlite.__version__, np.__version__),
        )


def _is_out_of_date(helper: Any) -> bool:
    """Whether a global has changed since `helper` was compiled, as happens in a notebook."""
    digests = getattr(numba_internals.cache_of(helper), "digests", None)
    return bool(digests) and digests != {Fingerprint(helper).digest}

"""Every private name of Numba's that opframe uses. They serve the disk cache and forks.

If one has gone, or OPFRAME_PRIVATE_APIS is 0, `AVAILABLE` is false: `opframe.jit` is then plain
`numba.njit`, and each process compiles afresh.
"""

import importlib
import itertools
import os
import secrets
from typing import Any

import numba

from ...core.first_use import FORK_LOCKS

try:
    import numba.core.typing.bufproto  # Numba would import it at a first call, outside set-up.
    from numba.core import bytecode, caching, compiler, cpu, entrypoints, serialize
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.extending import _Intrinsic
    from numba.core.runtime import rtsys
    from numba.core.typing.templates import builtin_registry

    NullCache: Any = caching.NullCache
    _used = (
        *(
            compiler.CompileResult._rebuild,
            compiler.CompileResult._reduce,
            cpu.CPUTargetOptions._nrt,
        ),
        *(bytecode.FunctionIdentity._unique_ids, global_compiler_lock._lock, serialize.dumps),
        *(numba.njit(lambda: 0)._cache, _Intrinsic("probe", id)._defn, builtin_registry.globals),
        *(rtsys.initialize, entrypoints.init_all),
    )
    AVAILABLE = os.environ.get("OPFRAME_PRIVATE_APIS") != "0"
except (ImportError, AttributeError, TypeError):
    AVAILABLE, NullCache = False, object

# Options of `njit` for code that allocates nothing, and so need not count references.
NO_ALLOCATION = {"_nrt": False} if AVAILABLE else {}


def cache_of(dispatcher: Any) -> Any:
    return dispatcher._cache


def set_cache(dispatcher: Any, cache: Any) -> None:
    dispatcher._cache = cache


def dump(result: Any) -> bytes | None:
    """A compiled function as a pickle, if another process can use it."""
    if result.lifted or result.library.has_dynamic_globals:
        return None
    return serialize.dumps(result._reduce())


def rebuild(context: Any, payload: Any) -> Any:
    # Compiled code needs only these of Numba's symbols. The rest of its set-up takes 0.5 s.
    rtsys.initialize(context)
    importlib.import_module("numba.cpython.hashing")
    entrypoints.init_all()
    return compiler.CompileResult._rebuild(context, *payload)


def intrinsic_body(value: Any) -> Any:
    """The function behind an `@intrinsic`; None for anything else."""
    return value._defn if isinstance(value, _Intrinsic) else None


def overloads(fn: Any) -> list[Any] | None:
    """What `@overload` has registered to stand for `fn`; None if it was typed in another way."""
    kinds = [kind for value, kind in builtin_registry.globals if value is fn]
    templates = [template for kind in kinds for template in getattr(kind, "templates", [kind])]
    try:
        return [(template._overload_func, template._jit_options) for template in templates]
    except AttributeError:
        return None


def _number_symbols_apart() -> None:
    """Numba tells functions of one name apart by a counter that starts at 1 in every process.

    Cached code from another process could then be linked in place of a closure or an edited helper.
    """
    bytecode.FunctionIdentity._unique_ids = itertools.count(secrets.randbits(62))


if AVAILABLE:
    _number_symbols_apart()
    FORK_LOCKS.append(global_compiler_lock._lock)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_number_symbols_apart)

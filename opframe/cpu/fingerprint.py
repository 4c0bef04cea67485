"""A digest of everything that Numba freezes into a function's machine code.

That is the function's bytecode and the value of each name it uses, followed through helpers,
overloads and intrinsics. No file is read, so it serves functions typed in a notebook too.
"""

import enum
import functools
import inspect
import sys
import types
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.registry import cpu_target

from opframe import cache

# Their versions are in every key, so a name says all there is to say about their contents.
LIBRARIES = frozenset({"llvmlite", "numba", "numpy", *sys.stdlib_module_names})
LITERALS = (type(None), type(...), bool, int, float, complex, str, bytes, range, slice, np.dtype)
RECURSION = "being described"


class OpaqueError(Exception):
    """The function uses a value whose changes we could not see."""


def fingerprint(value: object) -> str:
    """A digest that changes whenever code compiled from `value` could."""
    walk = _Walk()
    return walk.once(value) if isinstance(value, Dispatcher) else walk.digest(value)


class _Walk:
    def __init__(self) -> None:
        self.digests: dict[int, str] = {}

    def digest(self, value: object) -> str:
        return cache.key(self.describe(value, ()))

    def describe(self, value: Any, names: tuple[str, ...]) -> object:
        """`value` as plain data. `names` are the attributes that its user may read."""
        if isinstance(value, enum.Enum):
            return value.name, self.describe(value.value, names)
        if isinstance(value, np.ndarray | np.generic):
            return repr(value.dtype), value.shape, cache.key(value.tobytes())
        if isinstance(value, LITERALS):
            return repr(value)
        if isinstance(value, tuple | list):
            return getattr(value, "_fields", ()), [self.describe(item, names) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(self.digest(item) for item in value)
        if isinstance(value, dict):
            return self.describe(list(value.items()), names)
        if isinstance(value, numba.types.Type):
            return repr(value), self.describe(value.key, names)
        if isinstance(value, types.CodeType):
            shape = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            body = value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable
            return shape, body, self.describe(value.co_consts, names)
        if isinstance(value, types.ModuleType):
            return self._module(value, names)
        if isinstance(value, Dispatcher):
            if self.digests.get(id(value)) == RECURSION:
                return value.__qualname__
            # Signatures compiled before a global was changed keep its old value.
            return sorted({self.once(value), *getattr(value._cache, "fingerprints", ())})
        if callable(value):
            return self.once(value)
        raise OpaqueError

    def _module(self, module: types.ModuleType, names: tuple[str, ...]) -> object:
        if module.__name__.partition(".")[0] in LIBRARIES:
            return module.__name__
        return [
            (name, self.describe(vars(module)[name], names[:i] + names[i + 1 :]))
            for i, name in enumerate(names)
            if name in vars(module)
        ]

    def once(self, value: Any) -> str:
        if id(value) not in self.digests:
            self.digests[id(value)] = RECURSION
            self.digests[id(value)] = cache.key(self._callable(value))
        return self.digests[id(value)]

    def _callable(self, value: Any) -> object:
        if isinstance(value, Dispatcher):
            return self.describe((value.py_func, value.targetoptions, value.locals), ())
        if isinstance(value, _Intrinsic):
            return self.once(value._defn)
        if isinstance(value, functools.partial):
            return self.describe((value.func, value.args, value.keywords), ())
        if isinstance(value, types.FunctionType):
            if value.__globals__.get("__name__", "").partition(".")[0] not in LIBRARIES:
                return self._function(value)
            # A library's wrapper around a user's function, as `register_jitable` makes.
            wrapped = [v for v in _closure(value) if isinstance(v, types.FunctionType)]
            return value.__module__, value.__qualname__, self.describe(wrapped, ())
        if isinstance(value, np.ufunc) and getattr(np, value.__name__, None) is value:
            return value.__name__
        module = getattr(value, "__module__", None) or ""
        if module.partition(".")[0] in LIBRARIES and hasattr(value, "__qualname__"):
            return module, value.__qualname__
        if isinstance(value, enum.EnumType):
            return self.describe(list(value), ())
        if isinstance(value, type) and issubclass(value, tuple | BaseException):
            layout = getattr(value, "_fields", ()), getattr(value, "_field_defaults", {})
            return module, value.__qualname__, self.describe(layout, ())
        if isinstance(value, type) and issubclass(value, numba.types.Type):
            # A new Numba type's operators are registered by the functions beside it.
            beside = vars(sys.modules[module]).values()
            members = [*vars(value).values(), *beside]
            return [self.once(member) for member in members if inspect.isfunction(member)]
        if hasattr(value, "cache_info"):
            return self.once(inspect.unwrap(value))
        raise OpaqueError

    def _function(self, fn: types.FunctionType) -> object:
        names = tuple(dict.fromkeys(_names(fn.__code__)))
        used = {name: fn.__globals__[name] for name in names if name in fn.__globals__}
        parts = fn.__code__, fn.__defaults__, fn.__kwdefaults__, _closure(fn), used, _overloads(fn)
        return self.describe(parts, names)


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _closure(fn: types.FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in fn.__closure__ or ()]


def _overloads(fn: types.FunctionType) -> list[Any]:
    """What `numba.extending.overload` has registered to stand for `fn` in compiled code."""
    templates = getattr(cpu_target.typing_context._lookup_global(fn), "templates", ())
    if not all(hasattr(template, "_overload_func") for template in templates):
        raise OpaqueError
    return [(template._overload_func, template._jit_options) for template in templates]

"""A digest of everything that Numba freezes into a function's machine code.

That is the function's bytecode and the value of each name it uses, followed through helpers,
overloads and intrinsics. No file is read, so it serves functions typed in a notebook too.
"""

import enum
import functools
import inspect
import sys
import types
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from .. import cache
from ..code_names import names_in
from . import numba_internals

# Their versions are in every key, so a name says all there is to say about their contents.
LIBRARIES = frozenset({"llvmlite", "numba", "numpy", *sys.stdlib_module_names})
LITERALS = (type(None), type(...), bool, int, float, complex, str, bytes, range, slice, np.dtype)


class OpaqueError(Exception):
    """The function uses a value whose changes we could not see."""


class Fingerprint:
    """`digest` changes whenever code compiled from the value could. `helpers` are compiled too."""

    def __init__(self, value: object) -> None:
        # Each callable is described once and then known by its number, which ends any recursion.
        self._numbers: dict[int, int] = {}
        self._callables: list[Any] = []
        parts = [self._describe(value)]
        parts += [self._callable(found) for found in self._callables]  # The list grows meanwhile.
        self.digest = cache.key(parts)
        self.helpers = [c for c in self._callables if is_jitted(c) and c is not value]

    def _describe(self, value: Any, names: tuple[str, ...] = ()) -> object:
        """`value` as plain data. `names` are the attributes that its user may read."""
        if isinstance(value, enum.Enum):
            return value.name, self._describe(value.value)
        if isinstance(value, np.ndarray | np.generic):
            return repr(value.dtype), value.shape, cache.key(value.tobytes())
        if isinstance(value, LITERALS):
            return repr(value)
        if isinstance(value, tuple | list):
            return getattr(value, "_fields", ()), [self._describe(item, names) for item in value]
        if isinstance(value, set | frozenset):
            return self._describe(sorted(value, key=repr))
        if isinstance(value, dict):
            return self._describe(list(value.items()), names)
        if isinstance(value, numba.types.Type):
            return repr(value), self._describe(value.key)
        if isinstance(value, types.CodeType):
            shape = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            body = value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable
            return shape, body, self._describe(value.co_consts)
        if isinstance(value, types.ModuleType):
            return self._module(value, names)
        if not callable(value):
            raise OpaqueError
        if id(value) not in self._numbers:
            self._numbers[id(value)] = len(self._callables)
            self._callables.append(value)
        return self._numbers[id(value)]

    def _module(self, module: types.ModuleType, names: tuple[str, ...]) -> object:
        if _is_library(module.__name__):
            return module.__name__
        return [
            (name, self._describe(vars(module)[name], names[:i] + names[i + 1 :]))
            for i, name in enumerate(names)
            if name in vars(module)
        ]

    def _callable(self, value: Any) -> object:
        if is_jitted(value):
            return self._describe((value.py_func, value.targetoptions, value.locals))
        if body := numba_internals.intrinsic_body(value):
            return self._describe(body)
        if isinstance(value, functools.partial):
            return self._describe((value.func, value.args, value.keywords))
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, np.ufunc) and id(value) in map(id, vars(np).values()):
            return value.__name__
        if hasattr(value, "cache_info"):
            return self._describe(value.__wrapped__)
        if _is_library(getattr(value, "__module__", None)) and hasattr(value, "__qualname__"):
            return value.__module__, value.__qualname__
        if isinstance(value, type):
            return value.__module__, value.__qualname__, self._describe(_layout(value))
        raise OpaqueError

    def _function(self, fn: types.FunctionType) -> object:
        closure = [cell.cell_contents for cell in fn.__closure__ or ()]
        if _is_library(fn.__globals__.get("__name__")):
            # It may wrap a user's function, as those made by `register_jitable` do.
            wrapped = list(filter(inspect.isfunction, closure))
            return fn.__module__, fn.__qualname__, self._describe(wrapped)
        names = tuple(dict.fromkeys(names_in(fn.__code__)))
        used = {name: fn.__globals__[name] for name in names if name in fn.__globals__}
        parts = fn.__code__, fn.__defaults__, fn.__kwdefaults__, closure, used, _overloads(fn)
        return self._describe(parts, names)


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in LIBRARIES


def _layout(kind: type) -> object:
    """What compiled code knows of a class."""
    if isinstance(kind, enum.EnumType):
        return list(kind)
    if issubclass(kind, tuple | BaseException):
        return getattr(kind, "_fields", ()), getattr(kind, "_field_defaults", {})
    if issubclass(kind, numba.types.Type):
        # A new Numba type's operators are registered by the functions beside it.
        members = *vars(kind).values(), *vars(sys.modules[kind.__module__]).values()
        return list(filter(inspect.isfunction, members))
    raise OpaqueError


def _overloads(fn: types.FunctionType) -> list[Any]:
    """What `numba.extending.overload` has registered to stand for `fn` in compiled code."""
    found = numba_internals.overloads(fn)
    if found is None:
        raise OpaqueError
    return found

"""One module per array library, holding all that opframe knows about it.

A module is imported when one of its library's arrays is first seen, never before.
"""

import importlib
from typing import Any

from .base import Library

# The top-level package of an array's class, or of a base class -> the module here that handles it.
MODULE_OF_PACKAGE = {"numpy": "numpy", "cupy": "cupy", "torch": "torch"}


class LibraryOfType(dict[type, Library]):
    """The library that handles each type of array; a `TypeError` for a type that is no array."""

    def __missing__(self, kind: type) -> Library:
        packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
        module = next((MODULE_OF_PACKAGE[p] for p in packages if p in MODULE_OF_PACKAGE), "builtin")
        library = self[kind] = load(module).for_type(kind)
        return library


def load(module: str) -> Library:
    """The library that a module of this package handles."""
    return importlib.import_module(f"{__name__}.{module}").LIBRARY


def wrap(array: Any) -> Any:
    """Any accepted kind of array as a `Tensor` over the same memory."""
    return LIBRARY_OF[type(array)].wrap(array)


LIBRARY_OF = LibraryOfType()

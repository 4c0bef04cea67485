"""What the installed Paddle knows of an op, and its YAML does not."""

import functools
import importlib.util
import inspect
import math
import re
from collections.abc import Iterator
from typing import Any

from ...core.dtypes import DTYPES
from ...core.first_use import imported
from .entry import Entry, Port

# Where Paddle keeps the Python functions that are named after its ops.
MODULES = ("", ".nn.functional", ".linalg", ".geometric", ".signal", ".vision.ops", ".incubate")


def has_paddle() -> bool:
    return importlib.util.find_spec("paddle") is not None


@functools.cache
def registered_kernels() -> dict[str, list[str]]:
    """Each kernel's keys, which read "(CPU, Undefined(AnyLayout), float32)"."""
    return imported("paddle").base.core._get_registered_phi_kernels("function")


def dtypes_of(kernel: str) -> list[str]:
    keys = " ".join(registered_kernels().get(kernel, ()))
    found = set(re.findall(r"\((?:CPU|GPU), \S+ (\w+)\)", keys))
    return [name for name in DTYPES if name in found]


def same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, list):
        items = theirs if isinstance(theirs, (list, tuple)) else [theirs]
        return len(ours) == len(items) and all(map(same, ours, items))
    if isinstance(ours, float) and isinstance(theirs, (int, float)):
        return math.isclose(ours, theirs)
    return ours == theirs


def differing_defaults(entry: Entry) -> Iterator[str]:
    for module in (f"paddle{suffix}" for suffix in MODULES):
        function = getattr(imported(module), entry.paddle_name, None)
        if not callable(function):
            continue
        try:
            parameters = inspect.signature(function).parameters
        except ValueError:  # It is written in C++.
            return
        for name, fields in entry.fields.get("attrs", {}).items():
            default = parameters[name].default if name in parameters else inspect.Parameter.empty
            if default is not inspect.Parameter.empty and not same(
                fields.get("default", ...), default
            ):
                ours = f"has {fields['default']!r}" if "default" in fields else "requires it"
                yield f"{module}.{entry.paddle_name} has {name}={default!r}, and the entry {ours}"
        return


def complete(port: Port) -> None:
    """Fill in the dtypes that Paddle has kernels for, and note where its function differs."""
    for entry in port.entries:
        # A backward op that only invokes another has no kernel of its own.
        entry.dtypes = dtypes_of(entry.kernel or entry.paddle_name) or port.entries[0].dtypes
        dispatch = entry.fields.get("inputs", {}).get(entry.fields.get("dispatch"))
        if entry.dtypes and dispatch is not None:
            dispatch["dtypes"] = entry.dtypes
    port.notes += differing_defaults(port.entries[0])

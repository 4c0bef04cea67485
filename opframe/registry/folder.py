"""The files of an op and of its gradient ops, imported when they are first needed."""

import functools
import importlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from ..core.first_use import imported, setting_up

# Kernels that are the same on every backend are in this file.
SHARED_KERNELS = "all_backends"


class Folder:
    """`package` is the name that Python imports it by, and `ops` are those that it holds."""

    def __init__(self, path: Path, package: str) -> None:
        self.path = path
        self.package = package
        self.ops: dict[str, Any] = {}
        # The backends whose files have begun to run, and those whose files have ended.
        self.started: set[str] = set()
        self.loaded: set[str] = set()

    def module(self, part: str) -> ModuleType | None:
        """`<part>.py`, if there is one. If it fails, the kernels that it registered are dropped."""
        if not (self.path / f"{part}.py").is_file():
            return None
        with setting_up():
            tables = [table for op in self.ops.values() for table in op.kernels.values()]
            earlier = [dict(table) for table in tables]
            try:
                return importlib.import_module(f"{self.package}.{part}")
            except BaseException:
                for table, kernels in zip(tables, earlier, strict=True):
                    table.clear()
                    table.update(kernels)
                raise

    def load_kernels(self, backend: str) -> None:
        with setting_up():
            if backend in self.started:  # One of its files has come back to register a kernel.
                return
            self.started.add(backend)
            try:
                self.module(SHARED_KERNELS)
                self.module(backend)
            except BaseException:
                self.started.remove(backend)
                raise
            self.loaded.add(backend)


# By package. A file's kernels go to the ops beside it, even if others have since taken their names.
FOLDERS: dict[str, Folder] = {}


class PerBackend:
    """A function that each backend has its own version of."""

    def __init__(self, package: str, name: str) -> None:
        self.package = package
        self.name = name
        self.version = functools.cache(self.find)

    def find(self, backend: str) -> Callable[..., Any]:
        return getattr(imported(f"{self.package}.{backend}"), self.name)

    def __call__(self, ctx: Any, *args: Any, **kwargs: Any) -> Any:
        return self.version(ctx.plan.place.backend)(ctx, *args, **kwargs)


def per_backend(package: str, name: str) -> Callable[..., Any]:
    """A building block `block(ctx, ...)`, for kernels that are written once for all backends.

    It calls the function `name` in the package's `cpu.py` or `cuda.py`, as `ctx` needs.
    """
    return PerBackend(package, name)

"""Functions that opframe writes at run time, with source that debuggers and tracebacks show."""

import functools
import hashlib
import linecache
import weakref
from collections.abc import Callable, Iterable
from types import CodeType, FunctionType
from typing import Any


class Source:
    """A function being written. Its globals are `scope`, and its lines hold no user's text."""

    def __init__(self, title: str, name: str, parameters: Iterable[str]) -> None:
        self.title = title
        self.lines = [f"def {name}({', '.join(parameters)}):"]
        self.scope: dict[str, Any] = {}
        self.depth = 1

    def add(self, line: str) -> None:
        self.lines.append("    " * self.depth + line)

    def constant(self, value: Any, stem: str = "constant") -> str:
        """A new global's name."""
        name = f"{stem}_{len(self.scope)}"
        self.scope[name] = value
        return name

    def compile(self) -> Callable[..., Any]:
        return FunctionType(compiled(self.title, "\n".join(self.lines) + "\n"), self.scope)


@functools.lru_cache(maxsize=256)
def compiled(title: str, text: str) -> CodeType:
    file = f"<opframe {title} {hashlib.sha256(text.encode()).hexdigest()[:12]}>"
    code = next(c for c in compile(text, file, "exec").co_consts if isinstance(c, CodeType))
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    weakref.finalize(code, linecache.cache.pop, file, None)
    return code

"""A `__global__` function in a `.cu` file, and its compiled variants."""

import ctypes
import re
import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...core.dtypes import as_dtype
from ...core.errors import RegistryError
from . import compiler, driver
from .packing import Packer

C_TYPES = {
    "bool": "bool",
    "float16": "opframe::float16",
    "bfloat16": "opframe::bfloat16",
    "float8_e4m3fn": "opframe::float8_e4m3fn",
    "float8_e5m2": "opframe::float8_e5m2",
    "float32": "float",
    "float64": "double",
    "complex64": "opframe::complex<float>",
    "complex128": "opframe::complex<double>",
}
# Files here are not edited under a running program, so launches skip the look at their dates.
UNWATCHED = (
    Path(sysconfig.get_path("purelib")).resolve(),
    Path(__file__).resolve().parents[2],
    Path(__file__).resolve().parents[3] / "kernels",
)


def template_argument(value: Any) -> str:
    """C++ for a bool, an int or a dtype. No other text gets into the source."""
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    if isinstance(value, (int, np.integer)):
        return str(int(value))
    name = str(as_dtype(value))
    return C_TYPES.get(name, f"{name}_t")


def stamps(files: Sequence[Path]) -> list[tuple[int, int] | None]:
    found = (file.stat() if file.exists() else None for file in files)
    return [stat and (stat.st_mtime_ns, stat.st_size) for stat in found]


class Function:
    """A variant that is loaded on one GPU, and how to pack a launch of it."""

    __slots__ = ("handle", "name", "pack", "packer", "stamps", "static_shared", "watched")

    def __init__(self, variant: "Variant", device: Any) -> None:
        path, self.name = variant.path, variant.expression
        watched = not any(path.is_relative_to(folder) for folder in UNWATCHED)
        self.watched = list(compiler.read_sources(path)) if watched else []
        self.stamps = stamps(self.watched)
        image, symbol, formats = variant.compile(compiler.Target(device.arch, device.max_cluster))
        with driver.current(device.context):
            handle, self.static_shared = driver.load_function(image, symbol, device.shared_limit)
        self.handle = ctypes.c_void_p.from_param(handle)  # As ctypes passes it, made once.
        self.packer = Packer(formats)
        self.pack = self.packer.compile(self.name)

    def edited(self) -> bool:
        return stamps(self.watched) != self.stamps


class Variant:
    """A kernel with its template arguments filled in: what `ctx.launch` takes."""

    def __init__(self, path: Path, expression: str) -> None:
        self.path = path
        self.expression = expression
        self.loaded: dict[Any, Function] = {}
        self.lock = threading.Lock()

    def compile(self, target: compiler.Target) -> compiler.Compiled:
        return compiler.compile_kernel(self.path, self.expression, target)

    def load(self, device: Any) -> Function:
        with self.lock:
            function = self.loaded.get(device)
            if function is None or function.edited():
                function = self.loaded[device] = Function(self, device)
        return function


class CudaKernel:
    """A `__global__` function, compiled at its first launch.

    `file` is relative to the Python file that names it, or in a notebook to the working folder.
    Each of `template_values` lists what one template parameter can be (dtypes, ints or bools), so
    that the kernel can be compiled without a GPU. Index the kernel with its template arguments to
    launch it: `ctx.launch(KERNEL[x.dtype], ...)`. Its other members are opframe's own.
    """

    def __init__(self, file: str | Path, name: str, *template_values: Sequence[Any]) -> None:
        if not re.fullmatch(r"[A-Za-z_]\w*(::[A-Za-z_]\w*)*", name, re.ASCII):
            raise RegistryError(f"CudaKernel: name must be a C++ function's name, got {name!r}")
        self._template_values = []
        for values in template_values:
            listed = isinstance(values, Iterable) and not isinstance(values, str)
            self._template_values.append(tuple(values) if listed else ())
            if not self._template_values[-1]:
                raise RegistryError(
                    f"CudaKernel {name}: each template parameter needs a list of its values, "
                    f"got {values!r}"
                )
        caller = sys._getframe(1).f_globals.get("__file__")
        self._path = ((Path(caller).parent if caller else Path()) / file).resolve()
        self._name = name
        self._variants: dict[Any, Variant] = {}
        # A kernel that is no template is launched as its only variant is.
        self.loaded, self.load = self[()].loaded, self[()].load

    def __getitem__(self, arguments: Any) -> Variant:
        try:
            return self._variants[arguments]
        except KeyError:
            values = arguments if isinstance(arguments, tuple) else (arguments,)
            template = f"<{', '.join(map(template_argument, values))}>" if values else ""
            return self._variants.setdefault(arguments, Variant(self._path, self._name + template))

    def covering_variants(self) -> Iterator[Variant]:
        """Few variants, among which each template parameter takes each of its values."""
        for i in range(max(map(len, self._template_values), default=1)):
            yield self[tuple(values[i % len(values)] for values in self._template_values)]

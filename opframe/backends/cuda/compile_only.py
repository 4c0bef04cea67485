"""What can be tested of a CUDA kernel without a GPU: that its `.cu` files compile."""

import functools
import inspect
from collections.abc import Callable, Iterable
from types import MethodType, ModuleType
from typing import Any

from ...registry.folder import PerBackend
from ..code_names import names_in
from . import compiler
from .kernel import CudaKernel

# The oldest architecture that opframe supports, which has the fewest features.
OLDEST_ARCH = 70


def kernels_used_by(function: Callable[..., Any]) -> list[CudaKernel]:
    """Each `CudaKernel` that a function names, itself or through the code of its own package."""
    package = (getattr(function, "__module__", None) or "").partition(".")[0]
    found: dict[CudaKernel, None] = {}
    seen: dict[tuple[int, frozenset[str]], Any] = {}

    def ours(module_name: str | None) -> bool:
        return (module_name or "").partition(".")[0] == package

    def visit(values: Iterable[Any], names: frozenset[str]) -> None:
        for value in values:
            # What is used of a module depends on the names in the function that uses it.
            key = id(value), names if isinstance(value, ModuleType) else frozenset()
            if key in seen:
                continue
            seen[key] = value
            if isinstance(value, CudaKernel):
                found[value] = None
            elif isinstance(value, (list, tuple, dict)):
                visit(value.values() if isinstance(value, dict) else value, names)
            elif isinstance(value, PerBackend):
                visit([value.version("cuda")], names)
            elif isinstance(value, functools.partial):
                visit((value.func, value.args, value.keywords), names)
            elif isinstance(value, MethodType):
                held = getattr(value.__self__, "__dict__", {})
                visit((value.__func__, *held.values()), names)
            elif isinstance(value, ModuleType):
                visit([item for name, item in vars(value).items() if name in names], names)
            elif isinstance(value, type) and ours(value.__module__):
                visit(vars(value).values(), names)
            elif callable(value) and ours(getattr(value, "__module__", None)):
                visit_function(inspect.unwrap(value))

    def visit_function(plain: Any) -> None:
        if inspect.isfunction(plain):
            used = frozenset(names_in(plain.__code__))
            visit([item for name, item in plain.__globals__.items() if name in used], used)
            visit([cell.cell_contents for cell in plain.__closure__ or ()], used)

    visit([function], frozenset())
    return list(found)


def oldest_arch() -> int:
    """The oldest that the installed NVRTC can compile for too: CUDA 13 dropped sm_70."""
    return min(arch for arch in compiler.supported_archs() if arch >= OLDEST_ARCH)


def compile_kernels(functions: Iterable[Callable[..., Any]]) -> int:
    """Compile what the functions launch, with each template value. Returns how many variants."""
    target = compiler.Target(oldest_arch())
    kernels = dict.fromkeys(k for function in functions for k in kernels_used_by(function))
    variants = [variant for kernel in kernels for variant in kernel.covering_variants()]
    for variant in variants:
        variant.compile(target)
    return len(variants)

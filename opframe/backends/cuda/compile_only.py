"""What can be tested of a CUDA kernel without a GPU: that what it may launch compiles."""

import functools
import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from types import MethodType, ModuleType
from typing import Any

from ...core.errors import CompileError
from ...registry.folder import PerBackend
from ...registry.op import Op
from ..code_names import names_in
from . import compiler, launcher, stand_in
from .device import LEAST_SHARED_MEMORY
from .kernel import CudaKernel, Variant
from .packing import MISFITS, Packer

# The oldest architecture that opframe supports, which has the fewest features.
OLDEST_ARCH = 70
# A variable of static shared memory in PTX: its elements' bits, and how many there are.
SHARED_VARIABLE = re.compile(rb"^\s*\.shared .*?\.[bfsu](\d+) \S+?(?:\[(\d+)\])?;", re.MULTILINE)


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


def compile_covering(kernel: CudaKernel) -> list[Variant]:
    """Compile with each template value for the oldest GPU, and the first as far as machine code."""
    variants = list(kernel.covering_variants())
    for variant in variants:
        variant.compile(compiler.Target(oldest_arch(), draft=variant is not variants[0]))
    return variants


def compile_launched(variant: Variant) -> tuple[Callable[..., None], Packer, int]:
    """How a variant's arguments are packed on the stand-in, and its static shared memory."""
    gpu = stand_in.h100()
    ptx, _, formats = variant.compile(compiler.Target(gpu.arch, gpu.max_cluster, draft=True))
    static = sum(int(bits) // 8 * int(n or 1) for bits, n in SHARED_VARIABLE.findall(ptx))
    if static > LEAST_SHARED_MEMORY:
        raise CompileError(
            f"{variant.expression} in {variant.path} declares {static} bytes of shared memory, "
            f"and the most is {LEAST_SHARED_MEMORY}; ask for more with shared="
        )
    packer = Packer(formats)
    return packer.compile(variant.expression), packer, static


def compile_kernels(op: Op, calls: Iterable[tuple[Sequence[Any], dict[str, Any]]]) -> int:
    """Compile what the calls launch, and each template value of each kernel that the op names.

    A call is its inputs' metas and its attributes. Returns how many variants there were.
    """
    launched: dict[Variant, Any] = {}
    buffer, most = bytearray(launcher.BUFFER_BYTES), stand_in.h100().shared_memory
    for metas, attrs in calls:
        for variant, arguments, shared in stand_in.rehearse(op, metas, attrs):
            if variant not in launched:
                launched[variant] = compile_launched(variant)
            pack, packer, static = launched[variant]
            if static + shared > most:
                needs = f"{static + shared} bytes of shared memory, and a block may have {most}"
                raise ValueError(f"{variant.expression} needs {needs}")
            try:
                pack(buffer, 1, 1, 0, 0, arguments)
            except MISFITS as error:
                raise packer.misfit(variant.expression, arguments, error) from None
    functions = {kernel.function for kernel in op.kernels_of("cuda").values()}
    named = dict.fromkeys(k for function in functions for k in kernels_used_by(function))
    covering = [variant for kernel in named for variant in compile_covering(kernel)]
    return len({(variant.path, variant.expression) for variant in (*launched, *covering)})

"""Finding ops, which loads them if need be, and registering their kernels."""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from ..core.backend import BACKEND_NAMES
from ..core.dtypes import as_dtype
from ..core.errors import OpTypeError, RegistryError, UnknownOpError, did_you_mean
from ..core.first_use import imported, setting_up
from .contract import positional
from .folder import FOLDERS
from .op import Kernel, Op
from .table import BUILTIN, OPS

F = TypeVar("F", bound=Callable[..., Any])

LEGACY_PREFIX = "legacy:"


def all_ops(plugins: bool = True) -> dict[str, Op]:
    """`OPS`, with the built-in ops in it and, if `plugins`, those of installed packages."""
    loader = imported("opframe.registry.loader")
    loader.load_builtin_ops()
    if plugins:
        loader.load_plugins()
    return OPS


def find(name: str) -> Op:
    """The op of this name or, failing that or with the prefix "legacy:", of this legacy name."""
    if not isinstance(name, str):
        raise OpTypeError(f"the first argument must be an op's name, got {type(name).__name__}")
    op = OPS.get(name) or all_ops(plugins=False).get(name) or all_ops().get(name)
    if op is not None:
        return op
    legacy = name.removeprefix(LEGACY_PREFIX)
    for op in sorted(OPS.values(), key=lambda op: op.gives_way):
        if op.entry.legacy == legacy:
            return op
    if name in BUILTIN:  # A package that is being loaded has asked for it.
        return BUILTIN[name]
    hint = did_you_mean(name, OPS) or "; opframe.list_ops() names them all"
    raise UnknownOpError(f"there is no op {name!r}{hint}")


def linked(op: Op, name: str) -> Op:
    """The op that `op`'s declaration names. A built-in's is not a user's that took the name."""
    other = BUILTIN.get(name)
    return other if other and other.gives_way and BUILTIN.get(op.name) is op else find(name)


def one_or_several(values: Any) -> list[Any]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if several else [values]


def as_dtypes(op: str, dtypes: Any) -> list[np.dtype]:
    """The dtypes that a user gave for an op's kernels."""
    try:
        return [as_dtype(dtype) for dtype in one_or_several(dtypes)]
    except OpTypeError as error:
        raise OpTypeError(f"{op}: {error}") from None


def register_kernel(
    op: str,
    backend: str | Sequence[str],
    dtypes: Iterable[Any],
    *,
    strided: bool = False,
    override: bool = False,
    replay: bool = False,
) -> Callable[[F], F]:
    """Decorate `kernel(ctx, <inputs>, <attributes>)` to serve an op for some backends and dtypes.

    Inputs are made contiguous first, unless `strided`. A key that already has a kernel is an error,
    unless `override`. `replay` declares that the function does nothing but allocate and launch
    through `ctx`, by shapes, dtypes and attributes, so that repeated calls can skip it.
    """
    frame = sys._getframe(1)
    origin = f"{frame.f_code.co_filename}:{frame.f_lineno}"
    folder = FOLDERS.get(frame.f_globals.get("__package__") or "")
    own = folder.ops.get(op) if folder and isinstance(op, str) else None
    target = own or find(op)
    backends, keys = one_or_several(backend), as_dtypes(op, dtypes)
    if not backends or not all(name in BACKEND_NAMES for name in backends):
        raise RegistryError(f"{op}: backend must be {' or '.join(BACKEND_NAMES)}, got {backend!r}")
    if not keys:
        raise RegistryError(f"{op}: dtypes must name at least one dtype")

    def register(function: F) -> F:
        with setting_up():
            for name in backends:
                if override or not own:  # The op's own kernels come first.
                    target.kernels_of(name)
                for dtype in keys:
                    target.check_key(name, dtype, origin, override)
            what, inputs = f"{target.name}: the kernel at {origin}", tuple(target.entry.inputs)
            call = positional(function, what, ("ctx",), inputs, target.attr_names)
            kernel = Kernel(function, call, strided, replay, origin)
            for name in backends:
                target.kernels[name].update(dict.fromkeys(keys, kernel))
            target.forget_plans()
        return function

    return register


def list_ops() -> list[str]:
    """The names of all ops, sorted."""
    return sorted(all_ops())


def list_kernels(op: str) -> list[tuple[str, str]]:
    """The (backend, dtype) pairs that an op has a kernel for."""
    found = find(op)
    return [(name, str(dtype)) for name in BACKEND_NAMES for dtype in found.kernels_of(name)]

"""`opframe.load_paddle_ops`."""

import codecs
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..core.errors import OpTypeError, OpValueError, RegistryError
from ..registry import table
from ..registry.contract import positional
from ..registry.loader import load_builtin_ops
from ..registry.lookup import one_or_several
from ..registry.op import Kernel, Op
from .build import build
from .declarations import Declared, read_declarations
from .library import NAMES, Library
from .loaded_op import LoadedOp

SUFFIXES = (".cc", ".cpp", ".cxx", ".cu")
PathLike = str | os.PathLike[str]


def load_paddle_ops(
    sources: PathLike | Iterable[PathLike],
    *,
    include_dirs: PathLike | Iterable[PathLike] = (),
    flags: Iterable[str] = (),
    cuda_flags: Iterable[str] = (),
    override: bool = False,
) -> list[str]:
    """Build C++ and CUDA files that were written for Paddle, and add all their ops or none.

    Returns the names that PD_BUILD_OP gave; a gradient is added as `<name>_grad`. `flags` go to
    every compile and to the link, and `cuda_flags` to nvcc for the `.cu` files. Loading a file
    again replaces its ops. To replace one from elsewhere takes `override`.
    """
    files = list(dict.fromkeys(map(source_file, paths("sources", sources))))
    if not files:
        raise OpValueError("load_paddle_ops: sources must name at least one file")
    folders = paths("include_dirs", include_dirs)
    for folder in folders:
        if not folder.is_dir():
            raise OpValueError(
                f"load_paddle_ops: include_dirs must be folders, got {str(folder)!r}"
            )
    options = words("flags", flags), words("cuda_flags", cuda_flags)
    with tempfile.TemporaryDirectory(prefix="opframe-") as scratch:
        path, has_cuda = build(Path(scratch), files, folders, *options)
        library = Library(path)

    described = [Declared(*fields) for fields in library.call("load_paddle_ops", ["describe"])]
    if not described:
        raise RegistryError(f"load_paddle_ops: no PD_BUILD_OP in {', '.join(map(str, files))}")
    ops = []
    for name, (signature, entry) in read_declarations(described).items():
        loaded = LoadedOp(library, described.index(signature.declared), signature)
        op = Op(name, entry, signature.declared.origin, functions={"meta": loaded.meta})
        call = positional(loaded.kernel, name, ("ctx",), tuple(entry.inputs), op.attr_names)
        for backend in ("cpu", "cuda") if has_cuda else ("cpu",):
            op.kernels[backend] = dict.fromkeys(
                NAMES, Kernel(loaded.kernel, call, False, False, op.origin)
            )
        ops.append(op)
    load_builtin_ops()
    table.add(ops, override or all(map(may_replace, ops)))
    return [declared.name for declared in described if not declared.order]


def may_replace(op: Op) -> bool:
    old = table.OPS.get(op.name)
    same_file = old and old.origin.rpartition(":")[0] == op.origin.rpartition(":")[0]
    return not old or old.gives_way or bool(same_file)


def paths(argument: str, given: Any) -> list[Path]:
    try:
        return [Path(path).expanduser().absolute() for path in one_or_several(given)]
    except TypeError:
        raise OpTypeError(f"load_paddle_ops: {argument} must be paths, got {given!r}") from None


def words(argument: str, given: Any) -> list[str]:
    found = one_or_several(given)
    if not all(isinstance(word, str) for word in found):
        raise OpTypeError(f"load_paddle_ops: {argument} must be strings, got {given!r}")
    return found


def source_file(path: Path) -> Path:
    if path.suffix not in SUFFIXES:
        raise OpValueError(
            f"load_paddle_ops: sources must end in {', '.join(SUFFIXES)}, got {str(path)!r}; "
            "headers are found through include_dirs"
        )
    try:
        content = path.read_bytes()
    except OSError as error:
        raise OpValueError(f"load_paddle_ops: cannot read {path}: {error.strerror}") from None
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise OpValueError(f"load_paddle_ops: {path} is in UTF-16; save it as UTF-8")
    return path

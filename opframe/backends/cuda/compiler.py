"""Compiles one kernel of a `.cu` file with NVRTC, through the disk cache. It needs no GPU."""

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import BackendError, CompileError
from ...core.first_use import imported
from .. import cache
from .driver import INSTALL

PRELUDE = Path(__file__).with_name("opframe.cuh")
PUBLIC_HEADERS = Path(__file__).with_name("include")
# Subnormals are kept and division is exact, as NVRTC has it by default.
OPTIONS = ("-std=c++17", "-default-device", "-lineinfo")
FIRST_WITH_FAST_COMPILE = 12, 9
INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\r\n]+)[">]', re.MULTILINE)


class Target(NamedTuple):
    """What a kernel is compiled for."""

    arch: int
    # Kernels see it as OPFRAME_MAX_CLUSTER.
    max_cluster: int = 1
    # Unoptimised PTX, which shows a compile error in a fifth of the time.
    draft: bool = False


class Compiled(NamedTuple):
    # Machine code, or PTX for the driver to finish.
    image: bytes
    symbol: str
    # One per parameter: see `opframe::detail::format`.
    formats: list[int]


def read_sources(path: Path) -> dict[Path, bytes]:
    """The prelude, then a `.cu` file, then every header that it includes, but for CUDA's."""
    sources: dict[Path, bytes] = {}
    waiting = [path, PRELUDE]
    while waiting:
        file = waiting.pop()
        if file in sources:
            continue
        try:
            sources[file] = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
        except OSError as error:
            raise CompileError(f"cannot read {file}: {error.strerror}") from None
        headers = (find_header(name, file, path) for name in INCLUDE.findall(sources[file]))
        waiting += filter(None, headers)
    return sources


def find_header(name: bytes, includer: Path, root: Path) -> Path | None:
    """A header beside its includer, beside the `.cu` or among opframe's; None for one of CUDA's."""
    folders = includer.parent, root.parent, PUBLIC_HEADERS
    choices = (folder / os.fsdecode(name) for folder in folders)
    return next((choice.resolve() for choice in choices if choice.is_file()), None)


def self_contained(sources: dict[Path, bytes], root: Path) -> dict[bytes, bytes]:
    """The sources under numbers, by which they include each other.

    NVRTC then compiles the very text that the cache's key was made from, and opens no file of the
    user's. Its messages still give each file's path.
    """
    names = {file: b"opframe-source-%d" % i for i, file in enumerate(sources)}

    def relinked(file: Path) -> bytes:
        def include(match: re.Match[bytes]) -> bytes:
            header = find_header(match[1], file, root)
            return b'#include "%s"' % names[header] if header in names else match[0]

        path = json.dumps(str(file), ensure_ascii=False).encode(errors="replace")
        return b"#line 1 %s\n%s" % (path, INCLUDE.sub(include, sources[file]))

    return {name: relinked(file) for file, name in names.items()}


def compile_kernel(path: Path, expression: str, target: Target) -> Compiled:
    """The code of `expression`, such as `count<int32_t>`."""
    nvrtc = load_nvrtc()
    sources = read_sources(path)
    options = [*OPTIONS, f"-DOPFRAME_MAX_CLUSTER={target.max_cluster}"]
    arch = architecture(target.arch, supported_archs())
    if target.draft:
        arch = arch.replace("sm_", "compute_")
        options += ["-Ofc=max"] * (nvrtc.nvrtcVersion()[1:] >= FIRST_WITH_FAST_COMPILE)
    key = cache.key(list(sources.values()), expression, arch, options, nvrtc.nvrtcVersion()[1:])
    if (entry := cache.load("cuda", key)) is not None:
        header, _, image = entry.partition(b"\n")
        return Compiled(image, *json.loads(header))
    compiled = run_nvrtc(nvrtc, path, sources, expression, arch, options)
    cache.store("cuda", key, json.dumps(compiled[1:]).encode() + b"\n" + compiled.image)
    return compiled


def supported_archs() -> list[int]:
    return load_nvrtc().nvrtcGetSupportedArchs()[1]


def architecture(arch: int, supported: list[int]) -> str:
    """NVRTC's name for a GPU. One that it does not know gets the PTX of the nearest older one."""
    if arch in supported:
        return f"sm_{arch}"
    if arch < min(supported):
        raise BackendError(
            f"this GPU is sm_{arch}, and the installed NVRTC starts at sm_{min(supported)}; "
            "CUDA 12 serves sm_70: pip install '.[cuda12]' in opframe's folder"
        )
    return f"compute_{max(known for known in supported if known < arch)}"


def load_nvrtc() -> Any:
    """NVRTC's bindings. Raises `BackendError` if they or the library are missing."""
    try:
        nvrtc = imported("cuda.bindings.nvrtc")
        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        raise BackendError(f"NVRTC cannot be loaded ({error}); {INSTALL}") from None
    return nvrtc


def run_nvrtc(
    nvrtc: Any,
    path: Path,
    sources: dict[Path, bytes],
    expression: str,
    arch: str,
    options: list[str],
) -> Compiled:
    texts = self_contained(sources, path)
    prelude, main = list(texts)[:2]
    options = [*options, f"-arch={arch}", f"--pre-include={prelude.decode()}"]
    if cuda_headers := imported("cuda.pathfinder").find_nvidia_header_directory("cudart"):
        options.append(f"--include-path={cuda_headers}")
    names = [expression.encode(), f"opframe::detail::signature_of({expression})".encode()]
    _, program = nvrtc.nvrtcCreateProgram(
        texts[main], b"kernel", len(texts), list(texts.values()), list(texts)
    )
    try:
        for name in names:
            nvrtc.nvrtcAddNameExpression(program, name)
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            text = log.decode(errors="replace").rstrip("\0\n")
            raise CompileError(f"{expression} in {path} does not compile for {arch}:\n{text}")
        kind = "CUBIN" if arch.startswith("sm_") else "PTX"
        image = bytearray(getattr(nvrtc, f"nvrtcGet{kind}Size")(program)[1])
        getattr(nvrtc, f"nvrtcGet{kind}")(program, image)
        symbol, signature = (nvrtc.nvrtcGetLoweredName(program, n)[1].decode() for n in names)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    formats = [int(code) for code in re.findall(r"Li(\d+)E", signature)]
    return Compiled(bytes(image), symbol, formats)

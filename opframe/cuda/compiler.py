"""Compiles one kernel of a `.cu` file with NVRTC, through the disk cache. It needs no GPU."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from .. import cache
from ..errors import BackendError, CompileError
from .device import INSTALL

PRELUDE = Path(__file__).with_name("opframe.cuh")
# Subnormals are kept and division is exact, as NVRTC has it by default.
OPTIONS = ("-std=c++17", "-default-device", "-lineinfo")
INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\r\n]+)[">]', re.MULTILINE)


class Compiled(NamedTuple):
    cubin: bytes
    symbol: str
    # One per parameter: see `opframe::detail::format`.
    formats: list[int]


def read_sources(path: Path) -> dict[Path, bytes]:
    """A `.cu` file, the prelude, and every header of the user's that they include."""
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
        for name in INCLUDE.findall(sources[file]):
            headers = (folder / name.decode() for folder in (file.parent, path.parent))
            waiting += [header.resolve() for header in headers if header.is_file()][:1]
    return sources


def compile_kernel(path: Path, expression: str, arch: int) -> Compiled:
    """The machine code of `expression`, such as `count<int32_t>`, for `sm_<arch>`."""
    nvrtc = load_nvrtc()
    sources = read_sources(path)
    key = cache.key(list(sources.values()), expression, arch, OPTIONS, nvrtc.nvrtcVersion()[1:])
    if (entry := cache.load("cuda", key)) is not None:
        header, _, cubin = entry.partition(b"\n")
        return Compiled(cubin, *json.loads(header))
    compiled = run_nvrtc(nvrtc, path, sources[path], expression, arch)
    if read_sources(path) == sources:  # NVRTC reads headers itself, and one may have been edited.
        cache.store("cuda", key, json.dumps(compiled[1:]).encode() + b"\n" + compiled.cubin)
    return compiled


def load_nvrtc() -> Any:
    """NVRTC's bindings. Raises `BackendError` if they or the library are missing."""
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        raise BackendError(f"NVRTC cannot be loaded ({error}); {INSTALL}") from None
    return nvrtc


def run_nvrtc(nvrtc: Any, path: Path, source: bytes, expression: str, arch: int) -> Compiled:
    from cuda.pathfinder import find_nvidia_header_directory

    folders = [path.parent, find_nvidia_header_directory("cudart")]
    options = [*OPTIONS, f"-arch=sm_{arch}", f"--pre-include={PRELUDE}"]
    options += [f"--include-path={folder}" for folder in folders if folder]
    names = [expression.encode(), f"opframe::detail::signature_of({expression})".encode()]
    _, program = nvrtc.nvrtcCreateProgram(source, bytes(path), 0, [], [])
    try:
        for name in names:
            nvrtc.nvrtcAddNameExpression(program, name)
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            text = log.decode(errors="replace").rstrip("\0\n")
            raise CompileError(f"{expression} in {path} does not compile for sm_{arch}:\n{text}")
        cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, cubin)
        symbol, signature = (nvrtc.nvrtcGetLoweredName(program, n)[1].decode() for n in names)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    formats = [int(code) for code in re.findall(r"Li(\d+)E", signature)]
    return Compiled(bytes(cubin), symbol, formats)

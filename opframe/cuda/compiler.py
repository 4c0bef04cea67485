"""Compiles one kernel of a `.cu` file with NVRTC, through the disk cache. It needs no GPU."""

import json
import os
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
    """The prelude, then a `.cu` file, then every header of the user's that it includes."""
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
    """A header beside the file that includes it or beside the `.cu`; None for one of CUDA's."""
    choices = (file.parent / os.fsdecode(name) for file in (includer, root))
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


def compile_kernel(path: Path, expression: str, arch: int) -> Compiled:
    """The machine code of `expression`, such as `count<int32_t>`, for `sm_<arch>`."""
    nvrtc = load_nvrtc()
    sources = read_sources(path)
    key = cache.key(list(sources.values()), expression, arch, OPTIONS, nvrtc.nvrtcVersion()[1:])
    if (entry := cache.load("cuda", key)) is not None:
        header, _, cubin = entry.partition(b"\n")
        return Compiled(cubin, *json.loads(header))
    compiled = run_nvrtc(nvrtc, path, sources, expression, arch)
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


def run_nvrtc(
    nvrtc: Any, path: Path, sources: dict[Path, bytes], expression: str, arch: int
) -> Compiled:
    from cuda.pathfinder import find_nvidia_header_directory

    texts = self_contained(sources, path)
    prelude, main = list(texts)[:2]
    options = [*OPTIONS, f"-arch=sm_{arch}", f"--pre-include={prelude.decode()}"]
    if cuda_headers := find_nvidia_header_directory("cudart"):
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
            raise CompileError(f"{expression} in {path} does not compile for sm_{arch}:\n{text}")
        cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, cubin)
        symbol, signature = (nvrtc.nvrtcGetLoweredName(program, n)[1].decode() for n in names)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    formats = [int(code) for code in re.findall(r"Li(\d+)E", signature)]
    return Compiled(bytes(cubin), symbol, formats)

"""From sources to a shared library, through the disk cache.

An object's entry lists every file that went into it, with a digest, and holds while they all do.
Each build has a folder of its own and entries appear whole, so processes need no lock.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..backends import cache
from ..backends.cpu.thread_count import thread_count
from ..core.errors import CompileError
from .messages import advice
from .toolchain import RUNTIME, Toolchain

SECTION = "paddle_ops"


def prerequisites(rule: bytes) -> list[str]:
    """The files of a rule for make, as a compiler writes it."""
    words = re.findall(r"(?:\\[ #]|\S)+", os.fsdecode(rule).partition(":")[2])
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words if word != "\\"]


class Build:
    def __init__(self, tools: Toolchain, folder: Path, left_out_cuda: bool) -> None:
        self.tools, self.folder, self.left_out_cuda = tools, folder, left_out_cuda
        self.digest = functools.cache(digest)

    def run(self, command: Sequence[str], what: str) -> None:
        environment = os.environ | {"LC_ALL": "C", "TMPDIR": str(self.folder)}
        done = subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        if done.returncode:
            log = done.stdout.decode(errors="replace").rstrip()
            raise CompileError(f"load_paddle_ops: {what}:\n{log}{advice(log, self.left_out_cuda)}")

    def key(self, *parts: object) -> str:
        return cache.key(self.tools.identity, *parts)

    def cached(self, command: Sequence[str]) -> bytes | None:
        header, _, code = (cache.load(SECTION, self.key(command)) or b"").partition(b"\n")
        files = json.loads(header) if header else {}
        return code if files and all(self.digest(file) == files[file] for file in files) else None

    def compile(self, command: Sequence[str], progress: str) -> bytes:
        source = Path(command[-1])
        name = "the runtime" if source == RUNTIME else source.name
        sys.stderr.write(f"opframe: compiling {name} ({progress})\n")
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            output, rule = Path(folder, "code.o"), Path(folder, "rule")
            started = os.stat(folder).st_mtime_ns
            outputs = "-o", self.tools.path(output), "-MD", "-MT", "code", "-MF", str(rule)
            self.run([*command, *outputs], f"{source} does not compile")
            code, files = output.read_bytes(), prerequisites(rule.read_bytes())
        header = json.dumps({file: digest(file) for file in files}).encode()
        if not any(changed_since(file, started) for file in files):
            cache.store(SECTION, self.key(command), header + b"\n" + code)
        return code

    def objects(self, commands: Sequence[Sequence[str]]) -> list[bytes]:
        found = dict(enumerate(map(self.cached, commands)))
        stale = [number for number, code in found.items() if code is None]
        with ThreadPoolExecutor(thread_count()) as pool:
            progress = (f"{i} of {len(stale)}" for i in range(1, len(stale) + 1))
            built = pool.map(self.compile, (commands[number] for number in stale), progress)
            found.update(zip(stale, built, strict=True))
        return [code or b"" for code in found.values()]

    def link(self, objects: Sequence[bytes], flags: Sequence[str]) -> Path:
        """Flags may name libraries that change unseen, so such a link is not cached."""
        before, after = self.tools.link(flags)
        key = self.key(before, after, [hashlib.sha256(code).digest() for code in objects])
        library = self.folder / "ops.so"
        if content := cache.load(SECTION, key):
            library.write_bytes(content)
            return library
        paths = [self.folder / f"{number}.o" for number in range(len(objects))]
        for path, code in zip(paths, objects, strict=True):
            path.write_bytes(code)
        inputs = map(self.tools.path, paths)
        self.run([*before, *inputs, *after, "-o", str(library)], "the sources do not link")
        if not any(re.search(r"^-l|\.(a|o|so)$", flag) for flag in flags):
            cache.store(SECTION, key, library.read_bytes())
        return library


def digest(file: str) -> str | None:
    try:
        return hashlib.sha256(Path(file).read_bytes()).hexdigest()
    except OSError:
        return None


def changed_since(file: str, time_ns: int) -> bool:
    """Whether the compiler may have read another text than the one that is there now."""
    return not os.path.exists(file) or os.stat(file).st_ctime_ns > time_ns


def build(
    folder: Path,
    sources: Sequence[Path],
    include_dirs: Sequence[Path],
    flags: Sequence[str],
    cuda_flags: Sequence[str],
) -> tuple[Path, bool]:
    """The library, which is put in `folder`, and whether it has CUDA."""
    wants_cuda = any(source.suffix == ".cu" for source in sources)
    tools = Toolchain.find(wants_cuda)
    commands = []
    for source in sources:
        if source.suffix != ".cu":
            commands.append(tools.compile(source, include_dirs, flags))
        elif tools.nvcc:
            commands.append(tools.compile(source, include_dirs, [*flags, *cuda_flags]))
    # These change how the classes that the runtime shares with the sources are laid out.
    layout = [flag for flag in flags if flag.startswith(("-D_GLIBCXX", "-stdlib"))]
    commands.append(tools.compile(RUNTIME, (), layout))
    work = Build(tools, folder, wants_cuda and not tools.nvcc)
    return work.link(work.objects(commands), flags), bool(tools.nvcc)

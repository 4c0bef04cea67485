"""The compilers, and the commands that they are given."""

import functools
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..backends.cuda import device
from ..core.errors import BackendError, OpValueError

HERE = Path(__file__).parent
RUNTIME = HERE / "runtime" / "runtime.cc"
NO_COMPILER = "there is no C++ compiler; install g++, or name one in CXX"
NO_NVCC = "there is no nvcc; pip install '.[nvcc13]' in opframe's folder, or put one on PATH"
NOT_LINUX = "it needs Linux"
# Hidden names cannot meet those of a real Paddle in the process. A failed `assert` would end the
# process or its CUDA context.
COMPILE = ("-std=c++17", "-O2", "-DNDEBUG", "-w", "-fPIC", "-fvisibility=hidden")
LINK = ("--no-undefined", "--exclude-libs=ALL", "-Bsymbolic")
# nvcc puts its arguments through a shell, and splits some of them at commas.
UNSAFE_FOR_NVCC = re.compile(r"""[$`"'\\,\n]""")


def find_compiler() -> str | None:
    return shutil.which(os.environ.get("CXX") or "c++")


def find_nvcc() -> str | None:
    """The wheel's, or else the toolkit's."""
    for wheel in importlib.metadata.distributions(name="nvidia-cuda-nvcc"):
        for file in wheel.files or ():
            if file.name == "nvcc":
                return str(file.locate())
    home = os.environ.get("CUDA_HOME")
    return (home and shutil.which(Path(home, "bin", "nvcc"))) or shutil.which("nvcc")


@functools.cache
def version(program: str) -> str:
    return subprocess.run([program, "--version"], capture_output=True, text=True).stdout


def diagnose() -> Iterator[str]:
    """What `load_paddle_ops` has and lacks on this machine."""
    if sys.platform != "linux":
        yield f"not available: {NOT_LINUX}"
        return
    compiler, nvcc = find_compiler(), find_nvcc()
    if compiler:
        yield f"C++ with {compiler}: {version(compiler).partition(chr(10))[0]}"
    else:
        yield f"not available: {NO_COMPILER}"
    release = nvcc and re.search(r"release [\d.]+", version(nvcc))
    yield f"CUDA with {nvcc}: {release[0]}" if release else f"no .cu files: {NO_NVCC}"


class Toolchain(NamedTuple):
    """With CUDA every file goes through nvcc, which hands C++ on with CUDA's headers in reach."""

    compiler: str
    nvcc: str | None

    @classmethod
    def find(cls, wants_cuda: bool) -> "Toolchain":
        """A machine with neither a GPU nor nvcc builds for the CPU alone."""
        compiler, nvcc = find_compiler(), find_nvcc() if wants_cuda else None
        if sys.platform != "linux":
            raise BackendError(f"load_paddle_ops: {NOT_LINUX}")
        if not compiler:
            raise BackendError(f"load_paddle_ops: {NO_COMPILER}")
        if wants_cuda and not nvcc and not device.missing():
            raise BackendError(f"load_paddle_ops: {NO_NVCC}; or leave the .cu files out")
        return cls(compiler, nvcc)

    @property
    def identity(self) -> list[str]:
        return [version(program) for program in self if program]

    @property
    def program(self) -> list[str]:
        if not self.nvcc:
            return [self.compiler]
        return [self.nvcc, "-ccbin", self.compiler, "--forward-unknown-to-host-compiler"]

    def path(self, path: Path) -> str:
        if self.nvcc and (found := UNSAFE_FOR_NVCC.search(str(path))):
            raise OpValueError(
                f"load_paddle_ops: nvcc cannot take a path with {found[0]!r} in it, got "
                f"{str(path)!r}; rename it, or give a symbolic link to its folder"
            )
        return str(path)

    def compile(self, source: Path, folders: Sequence[Path], flags: Sequence[str]) -> list[str]:
        """The command for one file, but for its outputs."""
        command = [*self.program, *COMPILE, "-include", "opframe_paddle/exit.h"]
        command += [f"-I{self.path(folder)}" for folder in (HERE / "include", *folders)]
        if self.nvcc:
            command.append("-DPADDLE_WITH_CUDA")
        if source.suffix == ".cu":
            command.append("--expt-relaxed-constexpr")
            if not any(re.match(r"--?(arch|gencode|gpu-arch|generate-code)", f) for f in flags):
                command += gpu_targets()
        return [*command, *flags, "-c", self.path(source)]

    def link(self, flags: Sequence[str]) -> tuple[list[str], list[str]]:
        """What comes before the objects in the command, and what comes after them."""
        options, libraries = list(LINK), []
        if self.nvcc:
            wrapped = re.findall(r"^WRAP\((\w+)", RUNTIME.with_name("cuda.cc").read_text(), re.M)
            options += [f"--wrap={name}" for name in wrapped]
            libraries.append(f"-L{Path(self.nvcc).parents[1] / 'lib'}")  # A wheel has no lib64.
        for_linker = [word for option in options for word in ("-Xlinker", option)]
        return [*self.program, "-shared", *for_linker], [*libraries, *flags]


def gpu_targets() -> list[str]:
    """The first GPU's machine code, and its PTX for any newer one. With no GPU, nvcc chooses."""
    return [] if device.missing() else [f"-arch=sm_{device.DEVICES[0].arch}"]

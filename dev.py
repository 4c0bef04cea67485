"""Set up a venv for this checkout, then run the example, the tests or the linters in it."""

import argparse
import ctypes
import os
import re
import subprocess
import sys
import tomllib
import venv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent
VENV = Path(os.environ.get("OPFRAME_VENV") or ROOT / ".venv").resolve()

PYTEST = ["-m", "pytest", "-q", "-n", "auto", "--maxprocesses=8", "--dist=worksteal"]
# import-linter has no `python -m`.
LINT_IMPORTS = ["-c", "import importlinter.cli as cli; cli.lint_imports_command()", "--no-cache"]
# Between them, these test files use every dependency.
QUICK_TESTS = (
    "test_cli.py or test_command.py or test_docs.py or test_half_cpu.py or test_loader.py"
    " or test_report.py or test_shard_index.py or test_users_kernels.py"
    " or test_autograd.py or test_jax.py or test_operators.py or test_paddle.py"
    " or test_each_transform or test_values_and_gradients_inside_shard_map"
)
TASKS = {
    "example": [["examples/quickstart.py"]],
    "test": [PYTEST],
    "lint": [
        ["-m", "ruff", "check"],
        ["-m", "ruff", "format", "--check"],
        ["-m", "mypy"],
        LINT_IMPORTS,
    ],
    "floors": [[*PYTEST, "-k", QUICK_TESTS]],
}

# CUDA 13 compiles for nothing older than Turing, though its drivers still run a V100.
OLDEST_GPU_OF_CUDA_13 = (7, 5)
CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76  # from cuda.h


def ask(function: Any, *arguments: int) -> int:
    """The integer that a function of the driver writes to its first argument; 0 if it fails."""
    answer = ctypes.c_int()
    function(ctypes.pointer(answer), *arguments)
    return answer.value


def cuda_extra() -> str | None:
    """The extra that suits this machine's NVIDIA driver and every GPU, if it has a driver."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    driver.cuInit(0)
    for index in range(ask(driver.cuDeviceGetCount)):
        gpu = ask(driver.cuDeviceGet, index)
        major = ask(driver.cuDeviceGetAttribute, CAPABILITY_MAJOR, gpu)
        minor = ask(driver.cuDeviceGetAttribute, CAPABILITY_MINOR, gpu)
        if (major, minor) < OLDEST_GPU_OF_CUDA_13:
            return "cuda12"
    return "cuda13" if ask(driver.cuDriverGetVersion) >= 13_000 else "cuda12"


def choose_extras(task: str, frameworks: bool) -> list[str]:
    extras = [extra] if (extra := cuda_extra()) else []
    if task != "example":
        # NVIDIA has no compiler for macOS.
        extras = extras or ([] if sys.platform == "darwin" else ["nvrtc12"])
        extras += ["test"] if task == "floors" else ["test", "lint"]
    if frameworks:
        extras += ["jax", "paddle", "torch"] if task == "floors" else ["frameworks"]
    return extras


def requirements(extras: Sequence[str]) -> Iterator[str]:
    """What pyproject.toml asks for with these extras, and with the extras that they name."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    waiting = [*project["dependencies"], *(f"opframe[{extra}]" for extra in extras)]
    while waiting:
        if own := re.fullmatch(r"opframe\[(.*)\]", requirement := waiting.pop()):
            for extra in own[1].split(","):
                waiting += project["optional-dependencies"][extra]
        else:
            yield requirement


def floors(extras: Sequence[str]) -> list[str]:
    """Each dependency, pinned to the lowest version that it may have."""
    bounds = (re.match(r"(.*)>=([\d.]+)", requirement) for requirement in requirements(extras))
    return sorted({f"{bound[1]}=={bound[2]}" for bound in bounds if bound})


def python(home: Path, *arguments: str) -> None:
    program = home / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not program.exists():
        venv.create(home, with_pip=True, symlinks=sys.platform != "win32")
    if status := subprocess.call([program, *arguments], cwd=ROOT):
        sys.exit(status)


def install(home: Path, extras: Sequence[str], pins: Sequence[str]) -> None:
    """Install the checkout with these extras, unless that has been done for this pyproject.toml."""
    checkout = f".[{','.join(extras)}]" if extras else "."
    stamp = home / f"installed-{'-'.join(extras)}"
    project = (ROOT / "pyproject.toml").read_bytes()
    if stamp.is_file() and stamp.read_bytes() == project:
        return
    print(f"Installing {' '.join([checkout, *pins])} into {home}", flush=True)
    python(home, "-m", "pip", "install", "-q", "--disable-pip-version-check", "-e", checkout, *pins)
    stamp.write_bytes(project)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frameworks", action="store_true", help="add torch, JAX and Paddle")
    parser.add_argument(
        "task", choices=TASKS, help="floors runs a few tests on each dependency's lowest version"
    )
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on, as to pytest")
    options = parser.parse_args()

    extras = choose_extras(options.task, options.frameworks)
    home, pins = VENV, []
    if options.task == "floors":
        home, pins = VENV.with_name(f"{VENV.name}-floors"), floors(extras)
    install(home, extras, pins)
    for command in TASKS[options.task]:
        python(home, *command, *options.arguments)


if __name__ == "__main__":
    main()

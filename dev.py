"""Set up a venv for this checkout, then run the example, the tests or the linters in it."""

import argparse
import ctypes
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = Path(os.environ.get("OPFRAME_VENV") or ROOT / ".venv")
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

TASKS = {
    "example": [["examples/quickstart.py"]],
    "test": [["-m", "pytest", "-q", "-n", "auto", "--maxprocesses=8", "--dist=worksteal"]],
    "lint": [["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["-m", "mypy"]],
}


def cuda_extra() -> str | None:
    """The extra that suits this machine's NVIDIA driver, if it has one."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    return "cuda13" if version.value >= 13_000 else "cuda12"


def python(*arguments: str) -> None:
    if status := subprocess.call([PYTHON, *arguments], cwd=ROOT):
        sys.exit(status)


def install(extras: list[str]) -> None:
    """Install the checkout with these extras, unless that has been done for this pyproject.toml."""
    requirement = f".[{','.join(extras)}]" if extras else "."
    stamp = VENV / f"installed-{'-'.join(extras)}"
    project = (ROOT / "pyproject.toml").read_bytes()
    if stamp.is_file() and stamp.read_bytes() == project:
        return
    print(f"Installing {requirement} into {VENV}", flush=True)
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=sys.platform != "win32")
    python("-m", "pip", "install", "-q", "--disable-pip-version-check", "-e", requirement)
    stamp.write_bytes(project)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frameworks", action="store_true", help="add torch, JAX and Paddle")
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on, as to pytest")
    options = parser.parse_args()

    extras = [extra] if (extra := cuda_extra()) else []
    if options.task != "example":
        # NVIDIA has no compiler for macOS.
        extras = extras or ([] if sys.platform == "darwin" else ["nvrtc12"])
        extras += ["test", "lint"]
    install(extras + ["frameworks"] * options.frameworks)
    for command in TASKS[options.task]:
        python(*command, *options.arguments)


if __name__ == "__main__":
    main()

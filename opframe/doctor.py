"""What `opframe doctor` finds out about this installation."""

import importlib.metadata
import platform
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import __version__, cache
from .convert import to_tensor
from .cpu import pool
from .cuda import compiler, device, driver
from .errors import BackendError

REQUIRED = ("numpy", "numba", "ml_dtypes", "pydantic")
OPTIONAL = ("torch", "jax", "paddlepaddle", "paddlepaddle-gpu")
CUPY_BUILDS = ("cupy-cuda12x", "cupy-cuda13x", "cupy")


class Finding(NamedTuple):
    subject: str
    text: str
    # Something is installed or set wrongly. To lack a GPU or an optional library is not broken.
    broken: bool = False


def installed(names: tuple[str, ...]) -> list[str]:
    """The name and version of each of these distributions that is there. None gets imported."""
    found = (next(iter(importlib.metadata.distributions(name=name)), None) for name in names)
    return [f"{package.name} {package.version}" for package in found if package]


def examine() -> Iterator[Finding]:
    yield Finding("opframe", f"{__version__} in {Path(__file__).parent}")
    yield Finding("python", f"{platform.python_version()} on {platform.platform()}")
    yield Finding("dependencies", ", ".join(installed(REQUIRED)))
    builds = installed(CUPY_BUILDS)
    yield Finding("libraries", ", ".join(builds + installed(OPTIONAL)) or "NumPy alone")
    if len(builds) > 1:
        yield Finding("cupy", "these builds conflict; uninstall them, then install one", True)
    for subject, probe in (("cache", disk_cache), ("cpu", cpu), ("nvrtc", nvrtc), ("cuda", gpus)):
        try:
            yield from (Finding(subject, text) for text in probe())
        except Exception as error:
            yield Finding(subject, f"BROKEN: {type(error).__name__}: {error}", True)


def disk_cache() -> Iterator[str]:
    folder = cache.directory()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        yield (
            f"{folder} cannot be written ({error.strerror}), so each process compiles afresh; "
            "set OPFRAME_CACHE_DIR to a folder that can"
        )
        return
    sizes = [file.stat().st_size for file in folder.glob("*/*") if not file.suffix]
    yield f"{folder}: {len(sizes)} entries, {sum(sizes) / 2**20:.1f} MiB; safe to delete"


def cpu() -> Iterator[str]:
    from .cpu.jit import jit

    if jit(lambda values: values[0] + values[1])(np.arange(3, 5)) != 7:
        raise BackendError("a compiled test kernel gave a wrong result")
    yield f"ok, {pool.thread_count()} threads (OPFRAME_NUM_THREADS sets it)"


def nvrtc() -> Iterator[str]:
    try:
        _, major, minor = compiler.load_nvrtc().nvrtcVersion()
    except BackendError as error:
        if not device.missing():
            raise
        yield f"{error}; '.[nvrtc12]' is enough to compile CUDA kernels without a GPU"
    else:
        yield f"{major}.{minor}"


def gpus() -> Iterator[str]:
    if lacks := device.missing():
        yield from (f"not available: {lack}" for lack in lacks)
        return
    for index in range(driver.device_count()):
        gpu = device.DEVICES[index]
        # Reading a strided array back compiles and launches a kernel.
        values = to_tensor(np.arange(4), place=f"cuda:{index}").data[::-1]
        if to_tensor(values).tolist() != [3, 2, 1, 0]:
            raise BackendError(f"a test kernel gave a wrong result on cuda:{index}")
        yield (
            f"ok, cuda:{index} is {gpu.name}, sm_{gpu.arch}, {gpu.memory / 2**30:.0f} GiB, "
            f"{gpu.sm_count} SMs, {gpu.shared_memory // 1024} KiB of shared memory a block"
        )

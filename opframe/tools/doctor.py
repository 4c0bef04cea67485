"""What `opframe doctor` finds out about this installation."""

import importlib.metadata
import platform
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..backends import cache
from ..core import VERSION
from ..core.backend import BACKEND_NAMES, BACKENDS
from ..paddle_ops import toolchain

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
    yield Finding("opframe", f"{VERSION} in {Path(__file__).parents[1]}")
    yield Finding("python", f"{platform.python_version()} on {platform.platform()}")
    yield Finding("dependencies", ", ".join(installed(REQUIRED)))
    builds = installed(CUPY_BUILDS)
    yield Finding("libraries", ", ".join(builds + installed(OPTIONAL)) or "NumPy alone")
    if len(builds) > 1:
        yield Finding("cupy", "these builds conflict; uninstall them, then install one", True)
    probes = [probe for name in BACKEND_NAMES for probe in BACKENDS[name].diagnose()]
    for subject, probe in (("cache", disk_cache), *probes, ("paddle sources", toolchain.diagnose)):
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

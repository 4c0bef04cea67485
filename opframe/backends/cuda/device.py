"""The GPUs: whether they can be used, and the properties that kernels take thresholds from."""

import copy
import ctypes
import importlib.util
import os
from pathlib import Path

from ...core.errors import BackendError
from ...core.first_use import setting_up
from ...core.library import load_library
from . import compiler, driver, launcher

# Every GPU gives a block this much without being asked.
LEAST_SHARED_MEMORY = 48 * 1024
FIRST_ARCH_WITH_CLUSTERS, CLUSTER_SIZES = 90, (8, 4, 2, 1)
PROBE = Path(__file__).with_name("probe.cu")


def missing() -> list[str]:
    """What the CUDA backend lacks on this machine, and how to get it. Empty if it can run."""
    lacks = []
    if importlib.util.find_spec("cupy") is None:
        lacks.append(f"CuPy is not installed ({driver.INSTALL})")
    try:
        ctypes.CDLL(launcher.LIBRARY_NAME)
        driver.api()
    except OSError:
        lacks.append("there is no NVIDIA driver (it needs an NVIDIA GPU and a driver for CUDA 12+)")
    except ImportError:
        lacks.append(f"cuda-bindings is not installed ({driver.INSTALL})")
    except BackendError as error:
        lacks.append(f"no GPU can be used ({error}); check nvidia-smi and CUDA_VISIBLE_DEVICES")
    return lacks


def shared_memory_cap(real: int) -> int:
    """`real`, or less if OPFRAME_MAX_SHARED_MEMORY says so: a way to try a smaller card's paths."""
    text = os.environ.get("OPFRAME_MAX_SHARED_MEMORY") or str(real)
    if not text.isdecimal() or int(text) < LEAST_SHARED_MEMORY:
        raise BackendError(
            f"OPFRAME_MAX_SHARED_MEMORY must be {LEAST_SHARED_MEMORY} (bytes) or more, got {text!r}"
        )
    return min(real, int(text))


class Device:
    """One GPU, or the part of one that a green context has.

    `shared_memory` is the most bytes that one block may use, and `max_cluster` the most blocks in a
    cluster. `context` is the GPU's primary one, which CuPy, torch and the other libraries share.
    """

    def __init__(self, index: int) -> None:
        def attribute(name: str) -> int:
            return driver.device_attribute(index, name)

        self.index = index
        self.name = driver.call("cuDeviceGetName", 256, index).partition(b"\0")[0].decode()
        major, minor = (attribute(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
        self.arch = 10 * major + minor
        self.memory = driver.call("cuDeviceTotalMem", index)
        self.sm_count = attribute("MULTIPROCESSOR_COUNT")
        self.threads_per_sm = attribute("MAX_THREADS_PER_MULTIPROCESSOR")
        self.l2_bytes = attribute("L2_CACHE_SIZE")
        self.shared_memory_per_sm = attribute("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR")
        self.shared_limit = attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        self.shared_memory = shared_memory_cap(self.shared_limit)
        self.context = int(driver.call("cuDevicePrimaryCtxRetain", index))
        self.max_cluster = self._largest_cluster(driver.Stream(0, self.context))
        self.cupy = load_library("cupy")
        self._parts: dict[tuple[int, int], Device] = {}

    def _largest_cluster(self, stream: driver.Stream) -> int:
        """Green contexts, MPS and MIG all allow less than the architecture does, so it is asked."""
        if self.arch < FIRST_ARCH_WITH_CLUSTERS:
            return 1
        image, symbol, _ = compiler.compile_kernel(PROBE, "probe", compiler.Target(self.arch))
        with driver.current(self.context):
            probe, _ = driver.load_function(image, symbol, self.shared_limit)
        # With all of the shared memory, each block needs a multiprocessor to itself.
        most = driver.largest_cluster(probe, self.shared_limit, stream)
        return next(size for size in CLUSTER_SIZES if size <= max(most, 1))

    def part(self, stream: driver.Stream, sm_count: int) -> "Device":
        """The device as a green context's stream sees it."""
        key = stream.context, sm_count
        if key not in self._parts:
            part = copy.copy(self)
            part.sm_count = sm_count
            part.max_cluster = self._largest_cluster(stream)
            self._parts[key] = part
        return self._parts[key]

    def synchronize(self) -> None:
        """Wait for all the work on this GPU, that of its green contexts included."""
        with driver.current(self.context):
            driver.call("cuCtxSynchronize")


class Devices(dict[int, Device]):
    """The GPUs in use, by index."""

    @setting_up()
    def __missing__(self, index: int) -> Device:
        if lacks := missing():
            raise BackendError(f"cuda:{index} is not available: {', and '.join(lacks)}")
        if index >= (count := driver.call("cuDeviceGetCount")):
            raise BackendError(
                f"cuda:{index} is not available: there are {count} GPUs, from cuda:0"
            )
        return self.get(index) or self.setdefault(index, Device(index))


DEVICES = Devices()
# A forked child cannot use its parent's GPUs, but may still synchronize() its CPU work.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=DEVICES.clear)

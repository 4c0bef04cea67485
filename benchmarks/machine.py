"""The device under test: its name, its copy bandwidth, and how to wait for it and weigh a call."""

import ctypes
import itertools
import os
import platform
import re
import sys
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, Final

import numpy as np

from .timing import Contender, time_call


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_gpu() -> bool:
    try:
        import torch
    except ModuleNotFoundError:
        return False
    return torch.cuda.is_available()


def name_processor() -> str:
    try:
        models = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text("utf-8"))
    except OSError:
        models = []
    return models[0] if models else platform.machine()


def steady_malloc() -> None:
    """Keep freed blocks of up to 32 MiB, the most that glibc allows.

    Left alone it moves these limits as it goes, so that whether a result costs fresh pages, which
    can take longer than the op, depends on what ran before.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**25)
        libc.mallopt(trim_threshold, 2**30)


def measure_bandwidth(copy: Contender, nbytes: int, budget: float) -> float:
    """Bytes read plus bytes written per second. Every floor rests on it, so the best of three."""
    return 2 * nbytes / min(time_call(copy, budget) for _ in range(3))


class CPU:
    backend: Final = "cpu"
    cache_bytes = 32 * 2**20  # a usual last level, as seen by a few cores
    seconds_per_figure = 0.3  # other processes disturb a CPU more than they do a GPU
    copy_bytes = 2**28

    def __init__(self) -> None:
        self.name = f"{name_processor()}, {count_cores()} cores"

    def wait(self, result: Any = None) -> None:
        """Calls on the CPU have finished when they return."""

    def release(self) -> None:
        """Give back the memory that is no longer in use, as `malloc` does unasked."""

    def count_copies(self, input_bytes: int) -> int:
        """How many copies of an input the calls take turns on."""
        return 1

    @cached_property
    def bandwidth(self) -> float:
        cores = count_cores()
        source, destination = np.ones((2, cores, self.copy_bytes // cores), np.uint8)
        with ThreadPoolExecutor(cores) as pool:
            turns = itertools.repeat((destination, source))
            copy = Contender(lambda *pair: list(pool.map(np.copyto, *pair)), turns, self.wait)
            return measure_bandwidth(copy, source.nbytes, self.seconds_per_figure)

    def peak_bytes(self, call: Callable[[], Any]) -> int:
        """The most memory that the call holds at once, its result included."""
        tracemalloc.start()  # NumPy and Numba both report to it
        try:
            call()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


class GPU:
    backend: Final = "cuda"
    seconds_per_figure = 0.04
    copy_bytes = 2**30
    # Smaller inputs model a training step, where the op before has left them in the cache.
    min_rotated_bytes = 2**22

    def __init__(self) -> None:
        import torch

        self.torch = torch
        device = torch.cuda.get_device_properties(torch.cuda.current_device())
        self.name = device.name
        self.cache_bytes = device.L2_cache_size

    def wait(self, result: Any = None) -> None:
        self.torch.cuda.synchronize()

    def release(self) -> None:
        self.torch.cuda.empty_cache()
        if "cupy" in sys.modules:
            sys.modules["cupy"].get_default_memory_pool().free_all_blocks()

    def count_copies(self, input_bytes: int) -> int:
        if input_bytes < self.min_rotated_bytes:
            return 1
        return -(-2 * self.cache_bytes // input_bytes)

    @cached_property
    def bandwidth(self) -> float:
        source = self.torch.rand(self.copy_bytes // 4, device="cuda")
        destination = self.torch.empty_like(source)
        copy = Contender(destination.copy_, itertools.repeat([source]), self.wait)
        return measure_bandwidth(copy, source.nbytes, self.seconds_per_figure)

    def peak_bytes(self, call: Callable[[], Any]) -> int:
        # opframe takes outputs and scratch from the caller's allocator. What it asks for is
        # counted, not the larger blocks that torch may hand out.
        cuda = self.torch.cuda
        cuda.reset_peak_memory_stats()
        before = cuda.memory_stats()["requested_bytes.all.current"]
        call()
        return cuda.memory_stats()["requested_bytes.all.peak"] - before


Machine = CPU | GPU

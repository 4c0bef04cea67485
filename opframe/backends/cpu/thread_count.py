"""How many threads CPU kernels may use."""

import contextlib
import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ...core.backend import THREAD_LIMIT

# Above any real machine, and low enough that a typo cannot exhaust the process's threads.
MAX_THREADS = 1024
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
FIRST_ENVIRONMENT = Path("/proc/self/environ")


def thread_count() -> int:
    """OPFRAME_NUM_THREADS, or else the least of OMP_NUM_THREADS, our CPUs and our CPU quota."""
    if setting := os.environ.get("OPFRAME_NUM_THREADS", "").strip():
        if not (setting.isdecimal() and 1 <= int(setting) <= MAX_THREADS):
            raise ValueError(
                f"OPFRAME_NUM_THREADS must be a whole number from 1 to {MAX_THREADS}, "
                f"got {setting!r}"
            )
        return int(setting)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = cpu_quota(CGROUPS, OWN_CGROUPS)
    return min(cpus or 1, openmp_threads() or MAX_THREADS, quota, THREAD_LIMIT.count)


def openmp_threads() -> int:
    """OMP_NUM_THREADS, which may list a count for each level of nesting; 0 if it is not set."""
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    # Importing Paddle sets it to 1 where it was not set.
    if setting == "1" and "paddle" in sys.modules and not started_with(b"OMP_NUM_THREADS"):
        return 0
    return int(setting) if setting.isdecimal() else 0  # A bad one is for OpenMP to complain of.


@functools.cache
def started_with(variable: bytes) -> bool:
    settings = FIRST_ENVIRONMENT.read_bytes().split(b"\0") if FIRST_ENVIRONMENT.is_file() else []
    return any(setting.startswith(variable + b"=") for setting in settings)


@functools.cache
def cpu_quota(root: Path, membership: Path) -> int:
    """The CPUs' worth of time that a container allows, rounded up."""
    return min((math.ceil(quota) for quota in quotas(root, membership)), default=MAX_THREADS)


def quotas(root: Path, membership: Path) -> Iterator[float]:
    """The limit of each control group that the process is in, and of those above them."""
    lines = membership.read_text().splitlines() if membership.is_file() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if not controllers:  # Version 2.
            mount, files = root, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = root / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        inner = Path(group.lstrip("/"))
        for folder in (inner, *inner.parents):
            # A container may see only its own group, at the top. No limit reads "max" or -1.
            with contextlib.suppress(OSError, ValueError):
                text = " ".join((mount / folder / file).read_text() for file in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield quota / period

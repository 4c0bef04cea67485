"""Cold start: each figure comes from a new process, which runs `first_call`."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from .machine import count_cores
from .results import Row

IMPORT = "import opframe"  # the name of the row with no call

IMPORT_LIMIT_US = 0.3e6
WARM_CACHE_LIMIT_US = 1.5e6
EMPTY_CACHE_LIMIT_US = 5e6

# Processes run side by side only where each has cores to spare.
CORES_PER_PROCESS = 2


def time_process(*arguments: str, **environment: str) -> float:
    done = subprocess.run(
        [sys.executable, "-m", f"{__package__}.first_call", *arguments],
        cwd=Path(__file__).parents[1],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return 1e6 * float(done.stdout.split()[-1])


def time_first_result(backend: str, name: str) -> Row:
    with tempfile.TemporaryDirectory() as cache:
        caches = {"OPFRAME_CACHE_DIR": cache, "CUPY_CACHE_DIR": cache}
        try:
            empty, warm = (time_process(backend, name, **caches) for _ in range(2))
        except subprocess.CalledProcessError as error:
            return Row(name=name, error=error.stderr.strip().rpartition("\n")[2])
    return Row(name=name, us=warm, target_us=WARM_CACHE_LIMIT_US, empty_cache_us=empty)


def measure(backend: str, names: Sequence[str]) -> Iterator[Row]:
    if names[0] == IMPORT:
        names = names[1:]
        import_us = statistics.median(time_process() for _ in range(3))
        yield Row(name=IMPORT, us=import_us, target_us=IMPORT_LIMIT_US)
    with ThreadPoolExecutor(max(1, count_cores() // CORES_PER_PROCESS)) as pool:
        yield from pool.map(partial(time_first_result, backend), names)

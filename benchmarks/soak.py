"""Run random ops, shapes, dtypes, layouts and bad inputs against the references, from a seed."""

import argparse
import itertools
import multiprocessing
import os
import shlex
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple

import psutil

import opframe

from .soak_cases import Settings, Verdict, play

# Batches that a worker takes at a time: enough to hide the cost of handing them over.
BATCHES_PER_TASK = 16
PROGRESS_LINES = 10
SHOWN_MISMATCHES_PER_OP = 3
# Kernels compile and allocators fill early on. After that, a worker may gain this much.
WARM_UP_SHARE = 0.5
WARM_UP_CASES = 2000
MAX_GROWTH = 64 * 2**20


class Report(NamedTuple):
    """A worker's verdicts by batch, and the bytes it then held on the host and on the GPU."""

    verdicts: dict[int, list[Verdict]]
    worker: int
    memory: tuple[int, int]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    parser.add_argument("ops", nargs="*", metavar="OP", help="by default, every op")
    parser.add_argument("--backend", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--seconds", type=float, default=60, help="how long to run (default 60)")
    length.add_argument("--cases", type=int, help="run at least this many cases instead")
    length.add_argument("--batch", type=int, help="repeat this one batch, in this process")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes (default 1)")
    parser.add_argument(
        "--tolerance", type=float, default=0.0, help="relative, for floats (default: the same bits)"
    )
    parser.add_argument("--torch", action="store_true", help="repeat calls on torch tensors too")
    return parser


def work(options: argparse.Namespace, ops: Sequence[str], batches: Sequence[int]) -> Report:
    settings = Settings(options.backend, options.tolerance, options.torch)
    verdicts = {n: play(ops, settings, options.seed, n) for n in batches}
    on_gpu = 0
    if options.backend == "cuda":
        import cupy

        on_gpu = cupy.get_default_memory_pool().used_bytes()
        if options.torch:
            import torch

            on_gpu += torch.cuda.memory_allocated()
    return Report(verdicts, os.getpid(), (psutil.Process().memory_info().rss, on_gpu))


class Tally:
    """Adds the reports up, and prints mismatches and progress as they come."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.start = time.monotonic()
        self.cases = self.refused = self.lines = 0
        self.mismatches: Counter[str] = Counter()
        self.cases_of: Counter[int] = Counter()
        self.memory: dict[int, tuple[int, int]] = {}
        self.warm_memory: dict[int, tuple[int, int]] = {}

    def progress(self) -> float:
        if self.options.cases:
            return self.cases / self.options.cases
        return (time.monotonic() - self.start) / self.options.seconds

    def repeat(self, batch: object) -> str:
        flags = {name: getattr(self.options, name) for name in ("backend", "seed", "tolerance")}
        words = [f"--{name}={value}" for name, value in flags.items()]
        words += ["--torch"] * self.options.torch
        replay = [f"{name}={os.environ[name]}" for name in ["OPFRAME_REPLAY"] if name in os.environ]
        command = [*replay, "python", "-m", "benchmarks.soak", *self.options.ops, *words]
        return f"{shlex.join(command)} --batch={batch}"

    def add(self, report: Report) -> None:
        for batch, verdicts in report.verdicts.items():
            for verdict in verdicts:
                self.cases += 1
                self.cases_of[report.worker] += 1
                self.refused += verdict.refused
                self.mismatches[verdict.op] += bool(verdict.mismatch)
                if verdict.mismatch and self.mismatches[verdict.op] <= SHOWN_MISMATCHES_PER_OP:
                    print(f"MISMATCH: {verdict.mismatch}\n  repeat: {self.repeat(batch)}")
        self.memory[report.worker] = report.memory
        if self.progress() >= WARM_UP_SHARE and self.cases_of[report.worker] >= WARM_UP_CASES:
            self.warm_memory.setdefault(report.worker, report.memory)
        if self.lines < (due := min(int(self.progress() * PROGRESS_LINES), PROGRESS_LINES - 1)):
            self.lines = due
            print(self, flush=True)

    def growth(self) -> int:
        """The most bytes that any worker has gained since it was warm."""
        gains = (sum(self.memory[w]) - sum(warm) for w, warm in self.warm_memory.items())
        return max(gains, default=0)

    def __str__(self) -> str:
        host, gpu = (
            max(sizes) / 2**20 for sizes in zip((0, 0), *self.memory.values(), strict=True)
        )
        memory = f"{host:.0f} MiB" + (f" + {gpu:.1f} MiB of GPU" * (self.options.backend == "cuda"))
        return (
            f"{time.monotonic() - self.start:6.1f} s  {self.cases:>9,} cases  {self.refused:>7,} "
            f"refused  {self.mismatches.total()} mismatches  largest worker {memory}"
        )


def reports(options: argparse.Namespace, ops: Sequence[str], tally: Tally) -> Iterator[Report]:
    """Keep the workers busy until the tally is complete. Exits if one of them dies."""
    tasks = (range(n, n + BATCHES_PER_TASK) for n in itertools.count(0, BATCHES_PER_TASK))
    running: dict[Future[Report], range] = {}
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        try:
            while running or tally.progress() < 1:
                while len(running) < options.jobs and tally.progress() < 1:
                    batches = next(tasks)
                    running[pool.submit(work, options, ops, batches)] = batches
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield future.result()
                    del running[future]
        except BrokenProcessPool:
            spans = ", ".join(f"{batches[0]} to {batches[-1]}" for batches in running.values())
            sys.exit(f"A worker died in one of the batches {spans}\n  repeat: {tally.repeat('N')}")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser()
    options = parser.parse_args(arguments)
    for name, least in {
        "seed": 0,
        "batch": 0,
        "tolerance": 0,
        "jobs": 1,
        "cases": 1,
        "seconds": 1,
    }.items():
        if (value := getattr(options, name)) is not None and not value >= least:
            parser.error(f"--{name} must be {least} or more, got {value}")
    try:
        opframe.to_tensor([0], place=options.backend)
        names = options.ops or opframe.list_ops()
        ops = [op for op in names if options.backend in dict(opframe.list_kernels(op))]
    except opframe.OpError as error:
        parser.error(str(error))
    if not ops:
        parser.error(f"there is no {options.backend} kernel for {', '.join(names)}")

    tally = Tally(options)
    if options.batch is None:
        for report in reports(options, ops, tally):
            tally.add(report)
    else:
        tally.add(work(options, ops, [options.batch]))
    leaking = tally.growth() > MAX_GROWTH
    print(tally)
    if tally.warm_memory:
        verdict = f", OVER the {MAX_GROWTH // 2**20} MiB allowed" if leaking else ""
        print(f"Most growth of a warm worker: {tally.growth() / 2**20:.1f} MiB{verdict}")
    else:
        print(f"Too short to judge memory: a worker needs {WARM_UP_CASES} cases to warm up")
    return 1 if tally.mismatches.total() or leaking else 0


if __name__ == "__main__":
    sys.exit(main())

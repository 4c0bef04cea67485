"""Check and time opframe's workloads beside other libraries and the memory floor."""

import argparse
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from tqdm import tqdm

from . import suites, workers
from .machine import count_cores, has_gpu
from .peers import LIBRARIES, keep_libraries_modest
from .report import DEFAULT_OUT, write_report
from .results import Backend, Row, Run, merge
from .suites import Job
from .tables import number

# Each holds a CUDA context and a workload's inputs, so more would crowd the card.
MAX_COMPILERS = 12
# What has not been compiled by then is compiled when its turn comes.
MAX_COMPILE_SECONDS = 45
# A workload that takes this long with all its peers has hung. A GPU's time is the dearer.
MAX_WORKLOAD_SECONDS = {"cuda": 60, "cpu": 300}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--backend", choices=["cpu", "cuda"], help="default: cuda if torch sees a GPU")
    add("--suite", nargs="+", choices=list(suites.SUITES), default=["table"], help="default: table")
    add("--only", nargs="+", default=["*"], metavar="PATTERN", help="such as mode or '*/small*'")
    add("--out", type=Path, default=DEFAULT_OUT, metavar="DIR", help=f"default: {DEFAULT_OUT}")
    add("--json-only", action="store_true", help="leave tables and charts to benchmarks.report")
    add(
        "--compilers",
        type=int,
        default=min(MAX_COMPILERS, count_cores() * 3 // 4),
        metavar="N",
        help="processes that fill the compilers' caches first; under 2 skips that step",
    )
    peers = parser.add_mutually_exclusive_group().add_argument
    peers("--peers", nargs="+", choices=list(LIBRARIES), default=list(LIBRARIES))
    peers("--no-peers", dest="peers", action="store_const", const=[])
    return parser


def progress_line(row: Row) -> str:
    if not row.us:
        return f"{row.name}: FAILED: {row.error}" if row.error else f"{row.name}: {row.skipped}"
    parts = [f"{row.name}: {number(row.us)} µs"]
    if row.target_us:
        parts.append(f"target {number(row.target_us)}{' MISSED' * (row.us > row.target_us)}")
    parts += [f"{peer.name} {number(peer.us) if peer.us else 'skipped'}" for peer in row.peers]
    return ", ".join(parts)


def fill_caches(plans: Mapping[Job, Sequence[str]], compilers: int) -> None:
    calls = [(job, name) for job in plans if job.suite != "startup" for name in plans[job]]
    if compilers > 1 and calls:
        start = time.monotonic()
        workers.attempt_all(suites.rehearse, calls, compilers, MAX_COMPILE_SECONDS)
        print(f"Compiled for {time.monotonic() - start:.0f} s", flush=True)


def growing_run(job: Job, names: Sequence[str]) -> Iterator[Run]:
    """The run as it stands after each row."""
    run: Run | None = None
    limit = MAX_WORKLOAD_SECONDS[job.backend]
    for name, part in workers.supervise(partial(suites.measure, job), names, limit):
        if isinstance(part, workers.Lost):
            assert run is not None
            run.rows.append(Row(name=name, error=part.reason))
        else:
            (run,) = merge([run, part] if run else [part])
        if name:
            yield run


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser()
    options = parser.parse_args(argv)
    keep_libraries_modest()
    backend: Backend = options.backend or ("cuda" if has_gpu() else "cpu")
    jobs = [Job(suite, backend, tuple(options.peers)) for suite in options.suite]
    plans = {job: suites.select(job, options.only) for job in jobs}
    for job, names in plans.items():
        if not names:
            parser.error(f"nothing in the {backend} {job.suite} matches --only {options.only}")

    options.out.mkdir(parents=True, exist_ok=True)
    fill_caches(plans, options.compilers)
    failed = False
    for job, names in plans.items():
        start, runs = time.monotonic(), growing_run(job, names)
        for run in tqdm(runs, f"{backend}-{job.suite}", len(names), disable=None):
            tqdm.write(progress_line(run.rows[-1]))
            sys.stdout.flush()
            run.save(options.out)
        if not options.json_only:
            write_report(run, options.out)
        print(
            f"Wrote {options.out / run.name}.* after {time.monotonic() - start:.0f} s", flush=True
        )
        failed |= any(row.error for row in run.rows)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

"""Check and time opframe's workloads beside other libraries and the memory floor."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from .data import LARGE
from .machine import CPU, GPU, Machine, has_gpu, steady_malloc
from .measure import Bench
from .peers import LIBRARIES, keep_libraries_modest
from .report import DEFAULT_OUT, write_report
from .results import Row, Run
from .suites import SUITES, Plan
from .tables import number

VERSIONED = ("numpy", "numba", "scipy", "torch", "paddle", "cupy", "jax")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--backend", choices=["cpu", "cuda"], help="default: cuda if torch sees a GPU")
    add("--suite", nargs="+", choices=list(SUITES), default=["table"], help="default: table")
    add("--only", nargs="+", default=["*"], metavar="PATTERN", help="such as mode or '*/small*'")
    add("--out", type=Path, default=DEFAULT_OUT, metavar="DIR", help=f"default: {DEFAULT_OUT}")
    add("--json-only", action="store_true", help="leave tables and charts to benchmarks.report")
    peers = parser.add_mutually_exclusive_group().add_argument
    peers("--peers", nargs="+", choices=list(LIBRARIES), default=list(LIBRARIES))
    peers("--no-peers", dest="peers", action="store_const", const=[])
    return parser


def progress_line(row: Row) -> str:
    if row.error:
        return f"{row.name}: FAILED: {row.error}"
    parts = [f"{row.name}: {number(row.us)} µs"]
    if row.target_us:
        parts.append(f"target {number(row.target_us)}{' MISSED' * (row.us > row.target_us)}")
    parts += [f"{peer.name} {number(peer.us) if peer.us else 'skipped'}" for peer in row.peers]
    return ", ".join(parts)


def record(run: Run, plan: Plan, folder: Path) -> None:
    count, rows = plan
    for row in tqdm(rows, run.name, count, disable=None):
        tqdm.write(progress_line(row))
        sys.stdout.flush()
        run.rows.append(row)
        run.versions = {n: str(sys.modules[n].__version__) for n in VERSIONED if n in sys.modules}
        run.save(folder)


def main(argv: Sequence[str] | None = None) -> int:
    parser = make_parser()
    options = parser.parse_args(argv)
    keep_libraries_modest()
    steady_malloc()
    backend = options.backend or ("cuda" if has_gpu() else "cpu")
    if backend == "cuda" and not has_gpu():
        parser.error("--backend cuda needs a GPU and a CUDA build of torch, which makes its inputs")
    machine: Machine = GPU() if backend == "cuda" else CPU()
    bench = Bench(machine, options.peers, LARGE[backend], machine.seconds_per_figure)
    plans = {suite: SUITES[suite](bench, options.only) for suite in options.suite}
    for suite, (count, _) in plans.items():
        if not count:
            parser.error(f"nothing in the {backend} {suite} matches --only {options.only}")

    options.out.mkdir(parents=True, exist_ok=True)
    failed = False
    for suite, plan in plans.items():
        run = Run(
            backend=machine.backend,
            suite=suite,
            device=machine.name,
            bandwidth=machine.bandwidth,
            cache_bytes=machine.cache_bytes,
        )
        record(run, plan, options.out)
        if not options.json_only:
            write_report(run, options.out)
        print(f"Wrote {options.out / run.name}.*")
        failed |= any(row.error for row in run.rows)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

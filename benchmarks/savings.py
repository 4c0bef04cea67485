"""Time torch's functions with and without their stand-ins, to set and to check the rules.

    python -m benchmarks.savings --device cpu --only 'topk*'

Each line gives torch's µs, ours with `always=True`, and what the stand-in's `saving` decides. A
call that is taken though it is slower is marked LOST, and one left though far quicker MISSED.
"""

import argparse
import contextlib
import fnmatch
import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from opframe.torch import accelerate

from .machine import steady_malloc
from .timing import Contender, time_call

Call = Callable[[], Any]
SIZES = {"cpu": [2**9, 2**12, 2**15, 2**18, 2**21], "cuda": [2**10, 2**16, 2**20, 2**22, 2**24]}
# The ratios of our time to torch's at which a decision is marked as wrong.
LOST, MISSED = 1.1, 0.6


class Inputs:
    """Inputs of every size are the starts of a few long ones."""

    def __init__(self, device: str, largest: int) -> None:
        self.device, self.largest = device, largest
        self.whole = functools.cache(self.make)

    def make(self, kind: str, bound: int, dtype: torch.dtype) -> Tensor:
        uniform = torch.rand(self.largest, device=self.device, dtype=torch.float64)
        if kind == "normal":
            return torch.randn_like(uniform, dtype=dtype)
        return (bound**uniform - 1 if kind == "skewed" else bound * uniform).to(dtype)

    def normal(self, n: int, row: int = 0, dtype: torch.dtype = torch.float32) -> Tensor:
        values = self.whole("normal", 0, dtype)[:n]
        return values.view(-1, min(row, n)) if row else values

    def ids(self, n: int, bound: int, kind: str = "uniform", dtype: Any = torch.int64) -> Tensor:
        return self.whole(kind, bound, dtype)[:n]


def selecting(inputs: Inputs, n: int) -> Iterator[tuple[str, Call]]:
    for row in (16, 256, 4096, 2**17, 2**30):
        x, name = inputs.normal(n, row), "one-row" if row == 2**30 else f"rows-{row}"
        yield f"topk/{name}", partial(torch.topk, x, 4 if row < 1000 else 50)
        yield f"median/{name}", partial(torch.median, x, 1)
        if row in (16, 4096, 2**30):
            if row != 4096 or n <= 2**20:  # torch takes a second beyond.
                yield f"mode/{name}", partial(torch.mode, inputs.ids(n, 50).view(x.shape))
            yield f"quantile/{name}", partial(torch.quantile, x, 0.9, 1)
    x = inputs.normal(n, 4096)
    yield "topk/best", partial(torch.topk, x, 1)
    yield "topk/half", partial(torch.topk, x, x.shape[1] // 2)
    yield "topk/columns", partial(torch.topk, x.view(32, -1), 4, 0)
    yield "kthvalue/rows-4096", partial(torch.kthvalue, x, 5)
    yield "median/all", partial(torch.median, x)
    yield "median/columns", partial(torch.median, x.view(32, -1), 0)
    yield "nanmedian/rows-4096", partial(torch.nanmedian, x, 1)


def counting(inputs: Inputs, n: int) -> Iterator[tuple[str, Call]]:
    few, many, x = inputs.ids(n, 256), inputs.ids(n, 2**20), inputs.normal(n)
    yield "bincount/few", partial(torch.bincount, few)
    yield "bincount/many", partial(torch.bincount, many)
    yield "bincount/uint8", partial(torch.bincount, inputs.ids(n, 256, dtype=torch.uint8))
    yield "bincount/weighted", partial(torch.bincount, few, x)
    yield "histc/bounds", partial(torch.histc, x, 100, -4, 4)
    yield "histc/own-range", partial(torch.histc, x, 100)
    yield "unique/few", partial(torch.unique, few)
    yield "unique/distinct", partial(torch.unique, x)
    yield "unique/inverse", partial(torch.unique, many, return_inverse=True, return_counts=True)
    if n <= 2**18 or inputs.device == "cuda":  # torch takes seconds beyond.
        yield "unique/rows", partial(torch.unique, few.view(-1, 2), dim=0)
    pairs = inputs.ids(n, 2)
    yield "unique_consecutive/values", partial(torch.unique_consecutive, pairs)
    yield "unique_consecutive/counts", partial(torch.unique_consecutive, pairs, False, True)


def moving(inputs: Inputs, n: int) -> Iterator[tuple[str, Call]]:
    x, rows = inputs.normal(n), inputs.normal(n, 64)
    for name, mask in (("half", x > 0), ("sparse", x > 2.3)):
        yield f"nonzero/{name}", partial(torch.nonzero, mask)
        yield f"masked_select/{name}", partial(torch.masked_select, x, mask)
    yield "nonzero/matrix", partial(torch.nonzero, rows > 0)
    counts = inputs.ids(n, 4)
    yield "repeat_interleave/elements", partial(torch.repeat_interleave, x, 2)
    yield "repeat_interleave/rows", partial(torch.repeat_interleave, rows, 2, 0)
    yield "repeat_interleave/positions", partial(torch.repeat_interleave, counts)
    yield "repeat_interleave/counted", partial(torch.repeat_interleave, x, counts)
    counted_rows = partial(torch.repeat_interleave, rows, counts[: len(rows)], 0)
    yield "repeat_interleave/counted-rows", counted_rows
    known = int(counts.sum())
    yield "repeat_interleave/known", partial(torch.repeat_interleave, x, counts, output_size=known)


def summing(inputs: Inputs, n: int) -> Iterator[tuple[str, Call]]:
    for width, dtype in ((1, torch.float32), (64, torch.float32), (1024, torch.bfloat16)):
        source = inputs.normal(n, width, dtype).squeeze(1)
        for kind in ("uniform", "skewed", "few"):
            slots = 100 if kind == "few" else max(len(source) // 16, 2)
            ids = (
                inputs.ids(len(source), 2**20, "skewed" if kind == "skewed" else "uniform") % slots
            )
            index = ids.view(-1, *[1] * (source.ndim - 1)).expand_as(source)
            x, name = source.new_zeros(slots, *source.shape[1:]), f"{kind}-{width}"
            calls = {"index_add": partial(x.index_add_, 0, ids, source)}
            if dtype == torch.float32:
                calls["scatter_add"] = partial(x.scatter_add_, 0, index, source)
                amax = partial(x.scatter_reduce_, 0, index, source, "amax", include_self=False)
                calls["scatter_reduce"] = amax
            for function, call in calls.items():
                yield f"{function}/{name}", call
                if inputs.device == "cuda" and function != "scatter_reduce":
                    yield f"{function}/{name}/deterministic", call


@dataclass
class Point:
    name: str
    size: int
    call: Call
    taken: bool = False

    @contextlib.contextmanager
    def setting(self) -> Iterator[None]:
        torch.use_deterministic_algorithms(self.name.endswith("/deterministic"))
        try:
            yield
        finally:
            torch.use_deterministic_algorithms(False)


def prepare(device: str, sizes: list[int], patterns: list[str]) -> list[Point]:
    """The points, compiled, each with what the rules decide."""
    torch.manual_seed(0)
    inputs = Inputs(device, max(sizes))
    points = [
        Point(name, size, call)
        for size, group in itertools.product(sizes, (selecting, counting, moving, summing))
        for name, call in group(inputs, size)
        if any(fnmatch.fnmatch(name, pattern) for pattern in patterns)
    ]
    for point in points:
        with point.setting(), accelerate() as report:
            point.call()
        point.taken = bool(report.taken)
    return sorted(points, key=lambda point: point.name)


def measure(point: Point, device: str, budget: float) -> str:
    wait = (lambda _: torch.cuda.synchronize()) if device == "cuda" else (lambda _: None)
    contender = Contender(point.call, itertools.repeat(()), wait, point.setting)
    theirs = time_call(contender, budget) * 1e6
    with accelerate(always=True) as report:
        ours = time_call(contender, budget) * 1e6
    if not report.taken:
        verdict = "cannot be taken"
    elif point.taken:
        verdict = "taken, LOST" if ours > LOST * theirs else "taken"
    else:
        verdict = "left, MISSED" if ours < MISSED * theirs else "left"
    return f"{point.name:44}{point.size:9}{theirs:10.0f}{ours:10.0f}  {verdict}"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.savings", description=__doc__)
    add = parser.add_argument
    add("--device", choices=list(SIZES), default="cuda" if torch.cuda.is_available() else "cpu")
    add("--only", nargs="+", default=["*"], metavar="PATTERN", help="such as 'topk*'")
    add("--sizes", nargs="+", type=int, metavar="N", help="elements: powers of two, from 64")
    add("--budget", type=float, default=0.02, help="seconds for a figure; default: %(default)s")
    options = parser.parse_args(arguments)
    steady_malloc()
    print(f"{'call':44}{'elements':>9}{'torch':>10}{'opframe':>10}")
    for point in prepare(options.device, options.sizes or SIZES[options.device], options.only):
        print(measure(point, options.device, options.budget), flush=True)


if __name__ == "__main__":
    main()

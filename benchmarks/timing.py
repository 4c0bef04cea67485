"""The one stopwatch, for opframe, its peers and the copy that gives the floor."""

import contextlib
import gc
import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

BATCHES = 5


@dataclass(frozen=True)
class Contender:
    calls: Sequence[Callable[[], Any]]  # the same call on each copy of the inputs
    wait: Callable[[Any], Any]  # given the last result, returns once the device has finished
    scope: Callable[[], contextlib.AbstractContextManager] = contextlib.nullcontext


def time_call(contender: Contender, budget: float) -> float:
    """Seconds per warm call: the median of a few batches that take about `budget` in all."""
    calls = itertools.cycle(contender.calls)

    def batch(count: int) -> float:
        *first, last = itertools.islice(calls, count)
        start = time.perf_counter()
        for call in first:
            call()
        contender.wait(last())
        return (time.perf_counter() - start) / count

    with contender.scope(), collector_paused():
        estimate = min(batch(1), batch(1))  # the first may compile, and fills the allocator's pool
        if estimate > budget:
            return estimate
        # One call's time includes the wait, which batches spread out: estimate again.
        estimate = batch(max(1, int(budget / BATCHES / estimate / 4)))
        count = max(1, int(budget / BATCHES / estimate))
        return statistics.median(batch(count) for _ in range(BATCHES))


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.enable()

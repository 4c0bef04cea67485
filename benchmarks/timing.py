"""The one stopwatch, for opframe, its peers and the copy that gives the floor."""

import contextlib
import gc
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

BATCHES = 5
# opframe replays a CUDA call from its 30th time on, and the warm-up goes past that. Other calls
# get fewer if they are so long that the host's share is lost in them.
WARM_UP_CALLS = 40
MAX_WARM_UP_SECONDS = 0.02


@dataclass(frozen=True)
class Contender:
    function: Callable[..., Any]
    turns: Iterator[Sequence[Any]]  # the arguments of each call, which are made off the clock
    wait: Callable[[Any], Any]  # given the last result, returns once the device has finished
    scope: Callable[[], contextlib.AbstractContextManager] = contextlib.nullcontext
    min_warm_up: int = 1  # calls

    def call_once(self) -> tuple[Sequence[Any], Any]:
        """The next arguments, and their finished result."""
        inputs = next(self.turns)
        with self.scope():
            result = self.function(*inputs)
        self.wait(result)
        return inputs, result


def time_call(contender: Contender, budget: float) -> float:
    """Seconds per warm call: the median of a few batches that take about `budget` in all."""

    def batch(count: int) -> float:
        *first, last = (partial(contender.function, *next(contender.turns)) for _ in range(count))
        start = time.perf_counter()
        for call in first:
            call()
        contender.wait(last())
        return (time.perf_counter() - start) / count

    with contender.scope(), collector_paused():
        estimate = min(batch(1), batch(1))  # the first may compile, and fills the allocator's pool
        if estimate > budget:
            return estimate
        batch(max(contender.min_warm_up, min(WARM_UP_CALLS, int(MAX_WARM_UP_SECONDS / estimate))))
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

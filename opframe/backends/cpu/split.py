"""The context with which `opframe check` splits every `parallel_for`, however short.

Each range runs by itself on the memory as it was before any did, and their writes are then put
together. Threads may do just that, so a race shows on every run and on any number of cores.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from .guard import GuardedCPUContext

RANGES = 5


def writable_arrays(value: Any) -> Iterator[np.ndarray]:
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from writable_arrays(item)
    elif isinstance(value, np.ndarray) and value.flags.writeable and not value.dtype.hasobject:
        yield value


class SplitCPUContext(GuardedCPUContext):
    keeps_grain: ClassVar[bool] = False
    # The most by which a loop was too short for its grain to allow a split.
    shortfall: ClassVar[float] = 0
    threads = RANGES

    def parallel_for(  # type: ignore[override]
        self, fn: Callable[..., Any], n: int, *args: Any, grain: int = 1
    ) -> list[Any]:
        parts = max(1, min(RANGES, n // max(grain, 1) if self.keeps_grain else n))
        if parts == 1:
            return [fn(0, n, *args)]
        SplitCPUContext.shortfall = max(self.shortfall, parts * grain / n)
        closed_over = [cell.cell_contents for cell in getattr(fn, "__closure__", None) or ()]
        own = [tensor.data for _, tensor in self.banded]
        arrays = {id(array): array for array in writable_arrays([args, closed_over, own])}
        memory = [array[..., None].view(np.uint8) for array in arrays.values()]
        before = [part.copy() for part in memory]
        after = [part.copy() for part in memory]
        results = []
        for start, stop in itertools.pairwise(n * part // parts for part in range(parts + 1)):
            results.append(fn(start, stop, *args))
            for now, old, merged in zip(memory, before, after, strict=True):
                written = now != old
                if (written & (merged != old) & (merged != now)).any():
                    raise AssertionError(
                        f"range({start}, {stop}) of a parallel_for over {n} writes memory that an "
                        "earlier range gives another value"
                    )
                np.copyto(merged, now, where=written)
            for now, old in zip(memory, before, strict=True):
                now[...] = old
        for now, merged in zip(memory, after, strict=True):
            now[...] = merged
        return results

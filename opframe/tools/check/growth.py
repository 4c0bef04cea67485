"""Large calls made from small samples, by drawing their slices again along an axis."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...dispatch import namespace
from .call import Call
from .compare import leaves

# Odd, and past a block, 16 bits and a grid of blocks that fills a large GPU.
LENGTHS = (1_531, 9_001, 70_001, 400_009, 2_000_003)
MAX_ELEMENTS = 1 << 22
# A reference that has taken this long is given nothing larger.
SLOW_SECONDS = 0.05


class Axis(NamedTuple):
    """Every axis of one size in a sample's inputs. They may have to agree, so all grow."""

    label: str
    call: Call
    size: int

    def shape(self, array: np.ndarray, length: int) -> tuple[int, ...]:
        return tuple(length if n == self.size else n for n in array.shape)

    def elements(self, length: int) -> int:
        return sum(math.prod(self.shape(x, length)) for _, x in leaves(self.call.inputs))

    def integers(self) -> list[np.ndarray]:
        arrays = (x for _, x in leaves(self.call.inputs))
        return [x for x in arrays if x.dtype.kind in "iu" and self.size in x.shape]

    def may_need_distinct_ids(self) -> bool:
        """Whether growing repeats integers that had no repeats, beside another input."""
        several = len(list(leaves(self.call.inputs))) > 1
        return several and any(len(np.unique(x)) == x.size for x in self.integers())

    def grown(self, length: int, rng: np.random.Generator) -> Call:
        """Integers that were sorted stay so."""
        picks = rng.integers(0, self.size, length)
        if any(x.ndim == 1 and (x[1:] >= x[:-1]).all() for x in self.integers()):
            picks.sort()

        def grow(array: np.ndarray) -> np.ndarray:
            for axis in np.flatnonzero(np.equal(array.shape, self.size)):
                array = array.take(picks, axis)
            return array

        return self.call.map(grow)


def axes_of(calls: Iterable[tuple[str, Call]]) -> list[Axis]:
    """The ways to grow some samples: one for each set of inputs and axes, from its first sample."""
    found: dict[Any, Axis] = {}
    for label, call in calls:
        shapes = {name.partition("[")[0]: x.shape for name, x in leaves(call.inputs)}
        if all(math.prod(shape) for shape in shapes.values()):
            for size in dict.fromkeys(n for shape in shapes.values() for n in shape):
                kind = tuple((name, *(n == size for n in shape)) for name, shape in shapes.items())
                found.setdefault(kind, Axis(label, call, size))
    return list(found.values())


def output_elements(call: Call) -> int:
    return sum(math.prod(n or 1 for n in meta.shape) for meta in namespace.leaves(call.metas()))


class Grown(NamedTuple):
    length: int
    call: Call
    expected: dict[str, Any]
    seconds: float  # that the reference took


def grow(
    axis: Axis,
    rng: np.random.Generator,
    lengths: Iterable[int] = LENGTHS,
    max_elements: int = MAX_ELEMENTS,
    slow_seconds: float = SLOW_SECONDS,
) -> Iterator[Grown]:
    """Ever larger calls, for as long as the meta function and the reference take them in stride."""
    for length in (n for n in lengths if n > axis.size and axis.elements(n) <= max_elements):
        call = axis.grown(length, rng)
        try:
            if output_elements(call) > 4 * max_elements:
                return
            start = time.thread_time()
            expected = call.reference()
        except Exception:
            return
        seconds = time.thread_time() - start
        yield Grown(length, call, expected, seconds)
        if seconds > slow_seconds:
            return

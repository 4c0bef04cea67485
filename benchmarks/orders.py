"""Values in the orders that mislead a sample or pile up on one counter, each beside its shuffle.

Every op whose path depends on its data is here, once for each range in which it works differently.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from .cliffs import SHUFFLED
from .data import Data
from .workload import Workload
from .workloads import (
    bincount,
    compact,
    histogram,
    index_add,
    mode,
    moe,
    moe_gate,
    number_count,
    repeat_interleave,
    segment_pool,
    select,
    unique,
    unique_consecutive,
)

OUTLIER_PERIOD = 1_000_003  # a prime, and so out of step with any tile


def blocked(data: Data, n: int, high: int) -> Any:
    block = math.isqrt(n)
    return data.integers(n // block + 1, high)[data.arange(n) // block]


def interleaved(data: Data, n: int, high: int) -> Any:
    """The rows of a table whose four columns have ranges from one value to all of them."""
    ranges = [1, 2, math.isqrt(high), high]
    return data.xp.stack([data.integers(n // 4, limit) for limit in ranges], 1).reshape(-1)


def rare_outlier(data: Data, n: int, high: int) -> Any:
    rare = (n - 2 - data.arange(n)) % OUTLIER_PERIOD == 0
    return data.xp.where(rare, high - 1, data.integers(n, min(16, high // 2)))


# (data, n, high) to n int64 values in [0, high)
ORDERS: dict[str, Callable[[Data, int, int], Any]] = {
    "period 3": lambda data, n, high: (n - 1 - data.arange(n)) % 3,
    "period 1024": lambda data, n, high: data.arange(n) % 1024 * high // 1024,
    "ramp": lambda data, n, high: data.arange(n) % high,
    "sorted": lambda data, n, high: data.sort(data.integers(n, high)),
    "blocked": blocked,
    "half constant": lambda data, n, high: data.integers(n, high) * (data.arange(n) >= n // 2),
    "interleaved columns": interleaved,
    "rare outlier": rare_outlier,
}


@dataclass(frozen=True)
class Subject:
    """A workload whose inputs are made of values in [0, high), by `inputs(data, values)`."""

    workload: Workload  # its own inputs are not used
    high: int
    inputs: Callable[[Data, Any], Sequence[Any]] = lambda data, values: [values]
    row_length: int = 0  # for an op on rows, each of which is shuffled apart
    shrink: int = 1  # it takes this many times fewer values than M


def make_inputs(subject: Subject, order: str, shuffled: bool, data: Data) -> Sequence[Any]:
    n = data.M // subject.shrink
    values = ORDERS[order](data, n, subject.high)
    if subject.row_length:
        values = values.reshape(-1, min(n, subject.row_length))
    if shuffled:
        values = values[..., data.permutation(values.shape[-1])]
    return subject.inputs(data, data.contiguous(values))


def unused(data: Data, *_: Any) -> Any:
    raise NotImplementedError("make_inputs takes its place")


def with_weights(data: Data, values: Any) -> list[Any]:
    return [values, data.uniform(len(values))]


def mid_bin(data: Data, values: Any) -> list[Any]:
    return [data.cast(values, "float32") + 0.5]


def as_lengths(data: Data, values: Any) -> Any:
    """The values scaled to add up to about M."""
    return data.cast(data.cast(values, "float64") * (data.M / int(values.sum())) + 0.5, "int64")


def repeats(data: Data, values: Any) -> list[Any]:
    return [data.normal(len(values)), as_lengths(data, values)]


def segments(data: Data, values: Any) -> list[Any]:
    ids = data.repeat(data.arange(len(values)), as_lengths(data, values))
    return [data.normal(len(ids)), ids]


def counting() -> Iterator[Subject]:
    for bins in (1000, 50_000, 2**22):
        yield Subject(bincount.case(f"{bins} bins", bins, unused), bins)
    for name, bins, attrs in [
        ("weighted", 1000, {}),
        ("weighted", 50_000, {}),
        ("weighted, length", 50_000, {"length": 50_000}),
        ("deterministic", 50_000, {"deterministic": True}),
    ]:
        workload = bincount.case(f"{bins} bins, {name}", bins, unused, attrs=attrs)
        yield Subject(workload, bins, with_weights)
    yield Subject(bincount.case("uint8", 256, unused), 256, lambda d, x: [d.cast(x, "uint8")])
    yield Subject(bincount.by_row("rows", unused, 1000), 1000, row_length=4096)
    for experts in (64, 2**20):
        yield Subject(number_count.case(f"{experts} experts", experts, unused), experts)
    for bins in (100, 2**20):
        yield Subject(histogram.case(f"{bins} bins", unused, bins, 0, bins), bins, mid_bin)
    yield Subject(histogram.case("own range", unused, 1000), 10**6)
    yield Subject(histogram.case("weighted", unused, 1000, 0, 1000), 1000, with_weights)


def selecting() -> Iterator[Subject]:
    for length, high in [(16, 10), (1024, 1000), (2**18, 50_000)]:
        workload = mode.case(f"rows of {length}", unused, long=length >= mode.LONG_ROW)
        yield Subject(workload, high, row_length=length)
    for high in (1000, 2**22):
        yield Subject(mode.case(f"one row of {high} values", unused, long=True), high)


def ranking() -> Iterator[Subject]:
    def as_floats(data: Data, values: Any) -> list[Any]:
        return [data.cast(values, "float32")]

    def at_middle(data: Data, values: Any) -> list[Any]:
        return select.with_middle(*as_floats(data, values))

    for length, k in [(256, 8), (4096, 32), (2**17, 50), (0, 1000)]:
        name, long = f"rows of {length}" if length else "one row", length != 256
        yield Subject(select.topk(name, unused, k, long=long), 2**20, as_floats, length)
        yield Subject(select.kthvalue(name, unused, long=long), 2**20, at_middle, length)
    workload = select.quantile("one row", unused, select.FIVE_FRACTIONS, long=True)
    yield Subject(workload, 2**20, as_floats)


def grouping() -> Iterator[Subject]:
    def scatter(data: Data, values: Any) -> list[Any]:
        return [unique.scattered(values)]

    for high in (1000, 2**20, 2**26):
        yield Subject(unique.case(f"{high} ids", unused, True, True), high)
        yield Subject(unique.case(f"{high} scattered ids", unused, counts=True), high, scatter)


def segmented() -> Iterator[Subject]:
    yield Subject(unique_consecutive.case("all outputs", unused, everything=True), 1000)
    yield Subject(repeat_interleave.case("counts", unused), 2**20, repeats, shrink=4)
    yield Subject(segment_pool.case("lengths", 1, unused, "SUM"), 2**20, segments, shrink=4)
    for slots, width in [(1000, 1), (2**20, 1), (2**14, 64)]:
        workload = index_add.case(f"{slots} slots of {width}", unused)
        inputs = partial(index_add.operands, slots=slots, width=width)
        yield Subject(workload, slots, inputs, shrink=width)


def compacting() -> Iterator[Subject]:
    yield Subject(compact.nonzero("least", unused), 2, lambda data, values: [values == 0])
    workload = compact.masked_select("least", unused, unused)
    yield Subject(workload, 16, lambda data, values: [data.normal(len(values)), values == 0])


def routing() -> Iterator[Subject]:
    gate = moe_gate.case("256 experts", unused, 8)
    yield Subject(gate, 1000, lambda data, values: [data.cast(values, "float32")], 256)
    for experts in (256, 2**20):
        workload = moe.route_case(f"{experts} experts", unused, experts, scratch_per_input=4)
        yield Subject(workload, experts, lambda data, ids: [ids.reshape(-1, 2)])
    yield Subject(moe.assign_case("256 experts", unused), 256, partial(moe.with_ends, 256))
    yield Subject(moe.prune_case("256 experts", unused, 256), 256, partial(moe.with_quotas, 256))


def points(large: int) -> Iterator[Workload]:
    for subject in (
        *counting(),
        *selecting(),
        *ranking(),
        *grouping(),
        *segmented(),
        *compacting(),
        *routing(),
    ):
        for order in ORDERS:
            for shuffled in (False, True):
                yield replace(
                    subject.workload,
                    name=f"{subject.workload.name}/{order}{SHUFFLED * shuffled}",
                    inputs=partial(make_inputs, subject, order, shuffled),
                    elements=Data(large).M // subject.shrink,
                    peers=() if shuffled else subject.workload.peers,
                    cuda=None,
                    cpu=None,
                )

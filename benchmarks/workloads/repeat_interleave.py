from collections.abc import Callable
from typing import Any

from ..data import Data
from ..targets import Faster
from ..workload import Peer, Workload


def repeat_interleave(library: Any, x: Any, repeats: Any, axis: int) -> Any:
    return library.repeat_interleave(x, repeats, axis)


PEERS = [
    Peer("torch", repeat_interleave),
    Peer("paddle", repeat_interleave),
    Peer("numpy", lambda numpy, x, repeats, axis: numpy.repeat(x, repeats, axis)),
]


def case(name: str, inputs: Callable[[Data], list[Any]], axis: int = 0, **count: int) -> Workload:
    op = "repeat_interleave" if count else "repeat_interleave_with_tensor_index"
    attrs = {"axis": axis, **count}
    return Workload(
        f"{op}/{name}", inputs, attrs, PEERS, cuda=Faster(1), equivalent=repeat_interleave
    )


def one_huge(data: Data) -> list[Any]:
    counts = data.integers(data.M // 16, 2)
    counts[len(counts) // 3] = data.M
    return [data.normal(len(counts)), counts]


WORKLOADS = [
    case("twice", lambda d: [d.normal(d.M)], repeats=2),
    case("rows-256", lambda d: [d.normal((d.M // 256, 256))], repeats=3),
    case("middle-axis", lambda d: [d.normal((d.M // 192, 64, 3))], axis=1, repeats=4),
    case("0-to-3", lambda d: [d.normal(d.M), d.integers(d.M, 4)]),
    case("rows-256", lambda d: [d.normal((d.M // 256, 256)), d.integers(d.M // 256, 4)]),
    case("last-axis", lambda d: [d.normal((d.M // 256, 256)), d.integers(256, 4)], axis=1),
    case("one-huge", one_huge),
]

from collections.abc import Callable
from typing import Any

from ..data import Data
from ..targets import Faster
from ..workload import Peer, Workload


def call(library: Any, x: Any, return_inverse: bool, return_counts: bool, axis: int | None) -> Any:
    return library.unique_consecutive(x, return_inverse, return_counts, axis)


def exact(torch: Any, x: Any, return_inverse: bool, return_counts: bool, axis: int | None) -> Any:
    starts = torch.ones(len(x), dtype=torch.bool, device=x.device)
    starts[1:] = (x[1:] != x[:-1]).reshape(len(x) - 1, -1).any(1)
    index = starts.cumsum(0) - 1
    return x[starts], index if return_inverse else None, index.bincount() if return_counts else None


def case(
    name: str, x: Callable[[Data], Any], everything: bool = False, axis: int | None = None
) -> Workload:
    return Workload(
        f"unique_consecutive/{name}",
        lambda data: [x(data)],
        {"return_inverse": everything, "return_counts": everything, "axis": axis},
        [Peer("torch", call), Peer("paddle", call)],
        cuda=Faster(1),
        equivalent=exact,
        scratch_per_input=2,
    )


def short_runs(data: Data) -> Any:
    return data.sort(data.integers(data.M, data.M // 4))


def rows(data: Data) -> Any:
    return data.sort(data.integers(data.M // 64, data.M // 256))[:, None] + data.integers(64, 9)


WORKLOADS = [
    case("short-runs", short_runs),
    case("short-runs-all-outputs", short_runs, everything=True),
    case("long-runs", lambda d: d.sort(d.integers(d.M, 1000, "int32"))),
    case("distinct", lambda d: d.normal(d.M)),
    case("rows-64", rows, everything=True, axis=0),
]

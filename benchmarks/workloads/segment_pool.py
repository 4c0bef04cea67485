from collections.abc import Callable
from typing import Any

from ..data import Data
from ..targets import Faster
from ..workload import Peer, Workload


def scatter(torch: Any, x: Any, ids: Any, pooltype: str) -> Any:
    out = x.new_zeros((int(ids[-1]) + 1, *x.shape[1:]))
    if pooltype == "SUM":
        return out.index_add_(0, ids, x)
    index = ids.reshape(-1, *[1] * (x.ndim - 1)).expand_as(x)
    how = {"MEAN": "mean", "MAX": "amax", "MIN": "amin"}[pooltype]
    return out.scatter_reduce_(0, index, x, how, include_self=False)


def by_offsets(torch: Any, x: Any, ids: Any, pooltype: str) -> Any:
    offsets = torch.searchsorted(ids, torch.arange(int(ids[-1]) + 2, device=ids.device))
    return torch.segment_reduce(x, pooltype.lower(), offsets=offsets, unsafe=True)


def exact(torch: Any, x: Any, ids: Any, pooltype: str) -> Any:
    return scatter(torch, x.double(), ids, pooltype).to(x.dtype)


def in_paddle(paddle: Any, x: Any, ids: Any, pooltype: str) -> Any:
    return getattr(paddle.geometric, f"segment_{pooltype.lower()}")(x, ids)


PEERS = [
    Peer("torch", scatter, "scatter, unchecked"),
    Peer("torch", by_offsets, "segment_reduce, unchecked"),
    Peer("paddle", in_paddle),
]


def case(name: str, width: int, ids: Callable[[Data, int], Any], pooltype: str) -> Workload:
    def inputs(data: Data) -> list[Any]:
        rows = data.M // width
        return [data.normal((rows, width) if width > 1 else rows), data.sort(ids(data, rows))]

    return Workload(
        f"segment_pool/{name}",
        inputs,
        {"pooltype": pooltype},
        PEERS,
        cuda=Faster(1),
        equivalent=exact,
        tolerance=1e-6,
    )


def even(data: Data, rows: int) -> Any:
    return data.integers(rows, rows // 16)


def skewed(data: Data, rows: int) -> Any:
    """The first segment has a quarter of the rows, and most have only a few."""
    return data.cast(data.uniform(rows) ** 7 * (rows // 16), "int64")


WORKLOADS = [
    case("sum-64", 64, even, "SUM"),
    case("max-64", 64, even, "MAX"),
    case("mean-64-skewed", 64, skewed, "MEAN"),
    case("sum-1", 1, even, "SUM"),
    case("sum-1-skewed", 1, skewed, "SUM"),
]

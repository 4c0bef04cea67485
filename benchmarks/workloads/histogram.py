from collections.abc import Callable
from typing import Any

from ..data import Data
from ..targets import Faster
from ..workload import Peer, Workload


def exact(torch: Any, x: Any, weight: Any = None, *, bins: int, min: float, max: float) -> Any:
    x = x.double()  # In float32, values near an edge would land in the wrong bin.
    low, high = x.aminmax() if min == max else x.new_tensor([min, max])
    kept = (x >= low) & (x <= high)
    index = ((x[kept] - low) * bins / (high - low)).long().clamp(max=bins - 1)
    if weight is None:
        return torch.bincount(index, minlength=bins)
    return torch.bincount(index, weight[kept].double(), bins).float()


def histc(torch: Any, x: Any, bins: int, min: float, max: float) -> Any:
    return torch.histc(x if x.is_cuda or x.is_floating_point() else x.double(), bins, min, max)


def bucketed(torch: Any, x: Any, weight: Any, bins: int, min: float, max: float) -> Any:
    index = ((x - min) * (bins / (max - min))).long().clamp(0, bins - 1)
    return torch.bincount(index, weight, bins)


def numpy_like(xp: Any, x: Any, weight: Any = None, *, bins: int, min: float, max: float) -> Any:
    return xp.histogram(x, bins, None if min == max else (min, max), weights=weight)


def in_paddle(paddle: Any, x: Any, weight: Any = None, **attrs: Any) -> Any:
    return paddle.histogram(x, weight=weight, **attrs)


def case(
    name: str, inputs: Callable[[Data], list[Any]], bins: int, low: float = 0, high: float = 0
) -> Workload:
    weighted = name == "weighted"
    peers = [
        Peer("torch", bucketed, "bincount") if weighted else Peer("torch", histc),
        Peer("numpy", numpy_like),
        Peer("paddle", in_paddle),
    ]
    attrs = {"bins": bins, "min": low, "max": high}
    return Workload(
        f"histogram/{name}",
        inputs,
        attrs,
        peers,
        cuda=Faster(1),
        equivalent=exact,
        tolerance=1e-6,
        scratch_per_input=4 if weighted or bins > 10**4 else 0,
    )


WORKLOADS = [
    case("normal-100", lambda d: [d.normal(d.M)], 100, -4, 4),
    case("own-range", lambda d: [d.normal(d.M)], 100),
    case("one-value", lambda d: [d.uniform(d.M) * 0 + 0.5], 100, 0, 1),
    case("int64-1k", lambda d: [d.integers(d.M, 10**6)], 1000, 0, 10**6),
    case("1M-bins", lambda d: [d.normal(d.M)], 2**20, -4, 4),
    case("weighted", lambda d: [d.uniform(d.M), d.uniform(d.M)], 1000, 0, 1),
]

from collections.abc import Callable
from typing import Any

from ..data import Data
from ..targets import Faster, Micros, Target
from ..workload import Peer, Workload
from .bincount import zipf


def by_name(library: Any, x: Any, **attrs: Any) -> Any:
    return library.unique(x, **attrs)


def by_sorting(xp: Any, x: Any, **attrs: Any) -> Any:
    """For counts NumPy sorts. For the values alone it hashes integers, which can be far slower."""
    return xp.unique(x, **attrs | {"return_counts": True})


def in_torch(
    torch: Any, x: Any, return_inverse: bool, return_counts: bool, axis: int | None
) -> Any:
    return torch.unique(x, True, return_inverse, return_counts, axis)


def exact(torch: Any, x: Any, return_inverse: bool, return_counts: bool, axis: int | None) -> Any:
    out, inverse, counts = torch.unique(x, True, True, True, axis)
    return out, None, inverse.ravel() if return_inverse else None, counts if return_counts else None


PEERS = [
    Peer("torch", in_torch),
    Peer("cupy", by_name),
    Peer("numpy", by_name),
    Peer("numpy", by_sorting, "with counts"),
]


def case(
    name: str,
    x: Callable[[Data], Any],
    inverse: bool = False,
    counts: bool = False,
    axis: int | None = None,
    cuda: Target | None = None,
    cpu: Target | None = None,
    few_values: bool = False,
) -> Workload:
    """Only torch is a peer of the points that have no target, as the others can take seconds."""
    peers = [peer for peer in PEERS if axis is None or peer.library != "cupy"]
    peers.append(Peer("paddle", by_name, skipped="" if few_values else "a call can take minutes"))
    return Workload(
        f"unique/{name}",
        lambda data: [x(data)],
        {"return_inverse": inverse, "return_counts": counts, "axis": axis},
        peers if cuda else PEERS[:1],
        cuda,
        cpu,
        equivalent=exact,
        scratch_per_input=4,
    )


def scattered(ids: Any) -> Any:
    """As many distinct values as the int64 `ids`, all over [0, 2^62)."""
    return ids * 0x1E3779B97F4A7C15 & 2**62 - 1


LEVEL = Faster(1)
WORKLOADS = [
    case(
        "1k-values",
        lambda d: d.integers(d.M, 1000),
        cuda=Micros(110),
        cpu=Faster(2),
        few_values=True,
    ),
    case(
        "zipf-inverse",
        lambda d: scattered(zipf(d, d.M, 2**20)),
        inverse=True,
        counts=True,
        cuda=Micros(700),
        cpu=LEVEL,
    ),
    case("distinct", lambda d: d.integers(d.M, 2**62), cuda=Micros(1334), cpu=LEVEL),
    case(
        "small",
        lambda d: zipf(d, 65536, 50_000),
        inverse=True,
        counts=True,
        cuda=Micros(75, scaled=False),
    ),
    case(
        "rows",
        lambda d: d.integers((d.M // 8, 3), 128, "int32"),
        inverse=True,
        axis=0,
        cuda=Micros(550),
        cpu=LEVEL,
    ),
]

"""nonzero and masked_select."""

from collections.abc import Callable
from typing import Any

from ..data import Data
from ..targets import Faster, Micros, Target
from ..workload import Peer, Workload


def flags(data: Data, shape: Any, density: float) -> Any:
    return data.uniform(shape) < density


def positions(library: Any, x: Any) -> Any:
    return library.nonzero(x)


def selected(library: Any, x: Any, mask: Any) -> Any:
    return library.masked_select(x, mask)


def indexed(xp: Any, x: Any, mask: Any) -> Any:
    x, mask = xp.broadcast_arrays(x, mask)
    return x[mask]


def nonzero(name: str, x: Callable[[Data], Any], cuda: Target | None = None) -> Workload:
    peers = [Peer(library, positions) for library in ("torch", "paddle", "numpy", "cupy")]
    return Workload(
        f"nonzero/{name}",
        lambda data: [x(data)],
        peers=peers,
        cuda=cuda,
        cpu=cuda and Faster(1),
        equivalent=positions,
    )


def masked_select(
    name: str, x: Callable[[Data], Any], mask: Callable[[Data], Any], cuda: Target | None = None
) -> Workload:
    peers = [Peer(library, selected) for library in ("torch", "paddle")]
    peers += [Peer(library, indexed) for library in ("numpy", "cupy")]
    return Workload(
        f"masked_select/{name}",
        lambda data: [x(data), mask(data)],
        peers=peers,
        cuda=cuda,
        cpu=cuda and Faster(1),
        equivalent=selected,
    )


WORKLOADS = [
    nonzero("sparse", lambda d: flags(d, d.N, 0.01), Micros(65)),
    nonzero("half", lambda d: flags(d, d.N, 0.5), Micros(160)),
    nonzero("matrix", lambda d: flags(d, (d.N // 1000, 1000), 0.1), Faster(1)),
    masked_select("half", lambda d: d.normal(d.N), lambda d: flags(d, d.N, 0.5), Micros(210)),
    masked_select(
        "rows",
        lambda d: d.normal((d.N // 1024, 1024)),
        lambda d: flags(d, (d.N // 1024, 1), 0.5),
        Faster(1),
    ),
]

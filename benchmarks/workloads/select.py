"""topk, kthvalue, median and quantile."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..data import Data
from ..targets import Faster, Micros
from ..workload import Peer, Workload

Input = Callable[[Data], Any]

LONG_ROW = 2**12  # from here a call may use more scratch
VOCABULARY = 131072
FIVE_FRACTIONS = (0.01, 0.25, 0.5, 0.75, 0.99)


def topk_equivalent(torch: Any, x: Any, k: int, axis: int) -> Any:
    indices = (x + 0).sort(dim=axis, descending=True, stable=True).indices.narrow(axis, 0, k)
    return x.gather(axis, indices), indices


def kthvalue_equivalent(torch: Any, x: Any, k: int, axis: int) -> Any:
    value = x.sort(dim=axis).values.narrow(axis, k - 1, 1)
    indices = (x == value).to(torch.uint8).argmax(axis, keepdim=True)
    return x.gather(axis, indices).squeeze(axis), indices.squeeze(axis)


def quantile_equivalent(torch: Any, x: Any, q: Sequence[float], axis: int) -> Any:
    """Not for NaN, +inf or sums that overflow."""
    ascending, results = x.sort(dim=axis).values, []
    for fraction in q:
        rank = fraction * (x.shape[axis] - 1)
        a, b = (ascending.select(axis, side(rank)).double() for side in (math.floor, math.ceil))
        t = rank % 1
        mixed = (a + b) / 2 if t == 0.5 else a + (b - a) * t if t < 0.5 else b - (b - a) * (1 - t)
        results.append(torch.where(a == -math.inf, a, mixed))
    narrow = x.is_floating_point() and x.itemsize < 8
    return torch.stack(results).to(torch.float32 if narrow else torch.float64)


def median_equivalent(torch: Any, x: Any, axis: int) -> Any:
    return quantile_equivalent(torch, x, [0.5], axis)[0]


def library_topk(xp: Any, x: Any, k: int, axis: int) -> Any:
    return xp.topk(x, k, axis)


def partition_topk(xp: Any, x: Any, k: int, axis: int) -> Any:
    rows = xp.moveaxis(x, axis, -1)
    best = xp.argpartition(rows, -k)[..., -k:]
    indices = xp.take_along_axis(best, xp.take_along_axis(rows, best, -1).argsort()[..., ::-1], -1)
    return xp.take_along_axis(rows, indices, -1), indices


def jax_topk(jnp: Any, x: Any, k: int, axis: int) -> Any:
    import jax

    return jax.lax.top_k(jnp.moveaxis(x, axis, -1), k)


def library_kthvalue(xp: Any, x: Any, k: int, axis: int) -> Any:
    return xp.kthvalue(x, k, axis)


def partition_kthvalue(xp: Any, x: Any, k: int, axis: int) -> Any:
    return xp.partition(x, k - 1, axis).take(k - 1, axis)


def sorted_kthvalue(xp: Any, x: Any, k: int, axis: int) -> Any:
    return xp.sort(x, axis)[(slice(None),) * (axis % x.ndim) + (k - 1,)]


def library_median(xp: Any, x: Any, axis: int) -> Any:
    return xp.median(x, axis)


def library_quantile(xp: Any, x: Any, q: Sequence[float], axis: int) -> Any:
    return xp.quantile(x, xp.asarray(q), axis)


def torch_quantile(torch: Any, x: Any, q: Sequence[float], axis: int) -> Any:
    return torch.quantile(x, x.new_tensor(q), axis)


def sort_alone(xp: Any, x: Any, *_: Any, axis: int, **__: Any) -> Any:
    return xp.sort(x, axis)


SORTS = [Peer(library, sort_alone, "sort alone") for library in ("torch", "numpy", "cupy")]
TOPK_PEERS = [
    Peer("torch", library_topk),
    Peer("paddle", library_topk),
    Peer("numpy", partition_topk),
    Peer("cupy", partition_topk),
    Peer("jax", jax_topk),
]
KTHVALUE_PEERS = [
    Peer("torch", library_kthvalue),
    Peer("paddle", library_kthvalue),
    Peer("numpy", partition_kthvalue, "no index"),
    Peer("jax", sorted_kthvalue, "no index"),
    *SORTS,
]
# CuPy partitions rows one by one, so it is a peer only where there is one.
CUPY_PARTITION = Peer("cupy", partition_kthvalue, "no index")
MEDIAN_PEERS = [
    Peer("torch", library_median, "the lower middle"),
    *(Peer(library, library_median) for library in ("paddle", "numpy", "jax")),
    *SORTS,
]
QUANTILE_PEERS = [
    Peer("torch", torch_quantile),
    Peer("paddle", lambda paddle, x, q, axis: paddle.quantile(x, list(q), axis)),
    *(Peer(library, library_quantile) for library in ("numpy", "cupy", "jax")),
    *SORTS,
]


def quick_peers(peers: Sequence[Peer], long: bool) -> list[Peer]:
    """torch and NumPy. On the GPU, torch sorts a long row much sooner than it selects in it."""
    slow = (library_kthvalue, library_median) if long else ()
    return [
        replace(peer, backends=["cpu"]) if peer.function in slow else peer
        for peer in peers
        if peer.library in ("torch", "numpy")
    ]


def case(name: str, inputs: Any, attrs: Any, long: bool = False, **more: Any) -> Workload:
    if "cuda" not in more:  # It has no target, and so is one of a sweep's many points.
        more["peers"] = quick_peers(more["peers"], long)
    return Workload(name, inputs, attrs, scratch_per_input=4 * long, **more)


def with_middle(x: Any, axis: int = -1) -> list[Any]:
    """The arguments of kthvalue for the middle of a row."""
    return [x, (x.shape[axis] + 1) // 2]


def topk(name: str, x: Input, k: int, axis: int = -1, **more: Any) -> Workload:
    more = {"peers": TOPK_PEERS, "equivalent": topk_equivalent, **more}
    return case(f"topk/{name}", lambda d: [x(d)], {"k": k, "axis": axis}, **more)


def kthvalue(name: str, x: Input, axis: int = -1, **more: Any) -> Workload:
    more = {"peers": KTHVALUE_PEERS, "equivalent": kthvalue_equivalent, **more}
    return case(f"kthvalue/{name}", lambda d: with_middle(x(d), axis), {"axis": axis}, **more)


def median(name: str, x: Input, axis: int = -1, **more: Any) -> Workload:
    more = {"peers": MEDIAN_PEERS, "equivalent": median_equivalent, **more}
    return case(f"median/{name}", lambda d: [x(d)], {"axis": axis}, **more)


def quantile(name: str, x: Input, q: Sequence[float], axis: int = -1, **more: Any) -> Workload:
    more = {"peers": QUANTILE_PEERS, "equivalent": quantile_equivalent, **more}
    return case(f"quantile/{name}", lambda d: [x(d)], {"q": q, "axis": axis}, **more)


def logits(rows: int, length: int) -> Input:
    return lambda d: d.normal((d.scaled(rows), length))


LEVEL, TWICE = Faster(1), Faster(2)
WORKLOADS = [
    kthvalue(
        "one-row",
        lambda d: d.normal(d.M),
        long=True,
        peers=[*KTHVALUE_PEERS, CUPY_PARTITION],
        cuda=Micros(80),
        cpu=LEVEL,
    ),
    kthvalue(
        "long-rows", lambda d: d.normal((64, d.M // 64)), long=True, cuda=Micros(90), cpu=LEVEL
    ),
    kthvalue("rows-1k", lambda d: d.normal((d.M // 1024, 1024)), cuda=Micros(58), cpu=LEVEL),
    median("rows-16", lambda d: d.normal((d.M // 16, 16)), cuda=Micros(45), cpu=LEVEL),
    median("axis-0", lambda d: d.normal((32, d.M // 32)), axis=0, cuda=Micros(50), cpu=LEVEL),
    quantile(
        "one-row", lambda d: d.normal(d.M), FIVE_FRACTIONS, long=True, cuda=Micros(130), cpu=LEVEL
    ),
    topk("vocab", logits(256, VOCABULARY), 50, long=True, cuda=Micros(80), cpu=TWICE),
    topk("one-vocab", logits(1, VOCABULARY), 50, cuda=Micros(22, scaled=False), cpu=TWICE),
    topk("experts", logits(32768, 256), 8, cuda=Micros(28), cpu=TWICE),
    topk("square", logits(4096, 4096), 32, cuda=Micros(55), cpu=TWICE),
    topk("one-row", lambda d: d.normal((1, d.M)), 1000, long=True, cuda=Micros(75), cpu=TWICE),
    topk("large-k", logits(64, VOCABULARY), 2048, long=True, cuda=Micros(65), cpu=TWICE),
]

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..data import Data
from ..targets import Faster, Micros, TimesWorkload
from ..workload import Peer, Workload

# CuPy keeps a copy of the histogram for every block: beyond this, tens of gigabytes.
MAX_CUPY_BINS = 2**22
# From here a histogram fits no GPU's shared memory, and a call may use more scratch.
MANY_BINS = 2**16
ZIPF_EXPONENT = 1.1


def library_call(xp: Any, x: Any, weights: Any = None, length: int = 0, **_: Any) -> Any:
    return xp.bincount(x, weights, minlength=length)


def equivalent(torch: Any, x: Any, weights: Any = None, length: int = 0, **_: Any) -> Any:
    if weights is None:
        return torch.bincount(x, minlength=length)
    return torch.bincount(x, weights.double(), minlength=length).to(weights.dtype)


def fixed_length_peers(bins: int, label: str, contended: bool = False) -> list[Peer]:
    """The compilers need the number of bins beforehand, and check no value."""

    def index_add(torch: Any, x: Any, weights: Any = None, **_: Any) -> Any:
        x = x.reshape(-1)
        source = torch.ones_like(x, dtype=torch.int64) if weights is None else weights
        return source.new_zeros(bins).index_add(0, x, source)

    def jax_call(jnp: Any, x: Any, weights: Any = None, **_: Any) -> Any:
        return jnp.bincount(x.reshape(-1), weights, length=bins)

    slow = "a call takes over a second" if contended else ""
    return [Peer("compile", index_add, label, skipped=slow), Peer("jax", jax_call, label)]


def case(
    name: str,
    bins: int,
    inputs: Callable[[Data], Sequence[Any]],
    contended: bool = False,
    **more: Any,
) -> Workload:
    """`contended` says that tens of millions of ids fall on a few bins."""
    too_large = "its scratch would fill the card" if bins > MAX_CUPY_BINS else ""
    peers = [Peer(library, library_call) for library in ("numpy", "torch", "paddle")]
    peers += [Peer("cupy", library_call, skipped=too_large)]
    peers += fixed_length_peers(bins, "fixed length", contended)
    return Workload(
        f"bincount/{name}",
        inputs,
        equivalent=equivalent,
        tolerance=2**-23,  # the order of a float64 sum can move its rounding to float32
        scratch_per_input=4 if bins >= MANY_BINS else 0,
        **{"peers": peers, **more},
    )


def scatter_add(torch: Any, x: Any, length: int, axis: int) -> Any:
    shape = (*x.shape[:axis], length, *x.shape[axis + 1 :])
    return x.new_zeros(shape).scatter_add_(axis, x, x.new_ones(()).expand_as(x))


def by_row(name: str, x: Callable[[Data], Any], bins: int, axis: int = 1, **more: Any) -> Workload:
    """`x` gives int64 ids, which is all that the peer takes."""
    return Workload(
        f"bincount/{name}",
        lambda data: [x(data)],
        {"length": bins, "axis": axis},
        [Peer("torch", scatter_add, "scatter_add_")],
        equivalent=scatter_add,
        scratch_per_input=4 if bins >= MANY_BINS else 0,
        **more,
    )


def of_bytes(name: str, bins: int, **more: Any) -> Workload:
    peers = [Peer(library, library_call) for library in ("numpy", "torch", "cupy")]
    return case(name, bins, lambda d: [d.integers(d.N, bins, "uint8")], peers=peers, **more)


def zipf(data: Data, size: int, ids: int) -> Any:
    shares = np.cumsum(np.arange(1, ids + 1) ** -ZIPF_EXPONENT)
    ranks = data.xp.searchsorted(data.array(shares / shares[-1]), data.uniform(size, "float64"))
    return data.array(data.rng.permutation(ids))[ranks]


def weighted(data: Data) -> list[Any]:
    return [data.integers(data.N, 1000), data.uniform(data.N)]


def small(data: Data) -> list[Any]:
    return [data.integers(4096, 64)]


TWICE_THE_DEFAULT = TimesWorkload(2, "bincount/weighted-1k")

# Each with its bins, its inputs and its target in µs.
LARGE = [
    ("256-i32", 256, lambda d: [d.integers(d.N, 256, "int32")], 110),
    ("one-value", 8, lambda d: [d.integers(d.N, 8, "int32", low=7)], 110),
    ("zipf-50k", 50_000, lambda d: [zipf(d, d.N, 50_000)], 215),
    ("4M-bins", 2**22, lambda d: [d.integers(d.N, 2**22)], 410),
    ("weighted-1k", 1000, weighted, 300),
]

WORKLOADS = [
    case(name, bins, inputs, name in ("one-value", "zipf-50k"), cuda=Micros(us), cpu=Faster(1.5))
    for name, bins, inputs, us in LARGE
] + [
    case(
        "weighted-1k-deterministic",
        1000,
        weighted,
        attrs={"deterministic": True},
        peers=(),
        cuda=TWICE_THE_DEFAULT,
        cpu=TWICE_THE_DEFAULT,
    ),
    case(
        "zipf-weighted-length",
        50_000,
        lambda d: [zipf(d, d.M, 50_000), d.uniform(d.M)],
        attrs={"length": 50_000},
        cuda=Micros(340),
    ),
    of_bytes("uint8", 256, cuda=Micros(36), cpu=Faster(1)),
    of_bytes("uint8-labels", 21, cuda=Faster(1), cpu=Faster(1)),
    by_row(
        "per-row",
        lambda d: d.integers((d.scaled(256), 4096), 32_000),
        32_000,
        cuda=Micros(40),
        cpu=Faster(1),
    ),
    case("small", 64, small, cuda=Micros(22, scaled=False), cpu=Faster(1 / 1.5, than="paddle")),
    *(
        case(
            name,
            64,
            small,
            attrs={"length": 64},
            deferred=deferred,
            backend="cuda",
            cuda=Micros(14, scaled=False),
        )
        for name, deferred in [("small-length", False), ("small-length-deferred", True)]
    ),
]

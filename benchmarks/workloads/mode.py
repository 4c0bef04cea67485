from collections.abc import Callable
from typing import Any

from ..data import Data
from ..targets import Faster, Micros
from ..workload import Peer, Workload

LONG_ROW = 2**12  # from here a call may use more scratch


def library_call(xp: Any, x: Any, axis: int) -> Any:
    return xp.mode(x, axis)


def scipy_call(scipy: Any, x: Any, axis: int) -> Any:
    return scipy.stats.mode(x, axis)


def jax_call(jnp: Any, x: Any, axis: int) -> Any:
    from jax.scipy import stats

    return stats.mode(x, axis)


def equivalent(torch: Any, x: Any, axis: int) -> Any:
    """The end of the first longest run of a stable sort. Not for NaN."""
    rows = x.movedim(axis, -1).contiguous()
    values, positions = (rows + 0).sort(stable=True)  # adding 0 turns -0. into 0.
    ends = torch.searchsorted(values, values, right=True)
    longest = (ends - torch.searchsorted(values, values)).argmax(-1, keepdim=True)
    indices = positions.gather(-1, ends.gather(-1, longest) - 1)
    return rows.gather(-1, indices).squeeze(-1), indices.squeeze(-1)


# NumPy and CuPy have no mode, and torch.compile calls the eager kernel.
PEERS = [
    Peer("torch", library_call),
    Peer("paddle", library_call),
    Peer("scipy", scipy_call, "no index"),
    Peer("jax", jax_call, "no index"),
]
SORT = Peer("torch", lambda torch, x, axis: torch.sort(x, axis), "sort alone")


def case(
    name: str, x: Callable[[Data], Any], axis: int = -1, long: bool = False, **more: Any
) -> Workload:
    return Workload(
        f"mode/{name}",
        lambda data: [x(data)],
        {"axis": axis},
        equivalent=equivalent,
        scratch_per_input=4 if long else 0,
        **{"peers": PEERS, **more},
    )


WORKLOADS = [
    case("votes-16", lambda d: d.integers((d.M // 16, 16), 10), cuda=Micros(57), cpu=Faster(4)),
    case(
        "rows-1k",
        lambda d: d.cast(d.integers((d.M // 1024, 1024), 100), "float32"),
        cuda=Micros(50),
        cpu=Faster(4),
    ),
    case(
        "rows-1k-distinct", lambda d: d.normal((d.M // 1024, 1024)), cuda=Micros(95), cpu=Faster(3)
    ),
    case(
        "long-rows",
        lambda d: d.integers((64, d.M // 64), 1000, "int32"),
        long=True,
        cuda=Micros(65),
        cpu=Faster(4),
    ),
    case("long-rows-distinct", lambda d: d.normal((64, d.M // 64)), long=True, cuda=Micros(900)),
    case(
        "one-row",
        lambda d: d.normal(d.M).round(decimals=3),
        long=True,
        cuda=Micros(85),
        cpu=Faster(1),
    ),
    case("one-row-distinct", lambda d: d.normal(d.M), long=True, cuda=Micros(430), cpu=Faster(1)),
    case(
        "axis-0",
        lambda d: d.integers((32, d.M // 32), 20, "int32"),
        axis=0,
        cuda=Micros(35),
        cpu=Faster(4),
    ),
    case(
        "middle-axis",
        lambda d: d.cast(d.integers((d.scaled(40), 700, 601), 50), "float32"),
        axis=1,
        peers=[*PEERS, SORT],
        cuda=Micros(80),
    ),
    case(
        "long-columns",
        lambda d: d.cast(d.integers((20011, d.scaled(777)), 50), "float64"),
        axis=0,
        long=True,
        peers=[*PEERS, SORT],
        cuda=Micros(130),
    ),
]

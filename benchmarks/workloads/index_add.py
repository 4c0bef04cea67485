from collections.abc import Callable
from typing import Any

import numpy as np

from ..data import Data
from ..targets import Faster, Micros
from ..workload import Peer, Workload
from .bincount import zipf

Ids = Callable[[Data, int, int], Any]  # (data, length, slots) to ids in [0, slots)


def in_torch(torch: Any, x: Any, index: Any, value: Any, axis: int) -> Any:
    return x.index_add(axis, index, value)


def repeatable(torch: Any, x: Any, index: Any, value: Any, axis: int) -> Any:
    torch.use_deterministic_algorithms(True)
    try:
        return x.index_add(axis, index, value)
    finally:
        torch.use_deterministic_algorithms(False)


def exact(torch: Any, x: Any, index: Any, value: Any, axis: int) -> Any:
    wide = torch.float64 if x.is_floating_point() else torch.int64
    return x.to(wide).index_add(axis, index, value.to(wide)).to(x.dtype)


def add_at(xp: Any, x: Any, index: Any, value: Any, axis: int) -> Any:
    out = x.copy()
    xp.add.at(out, (*[slice(None)] * axis, index), value)
    return out


def in_jax(jnp: Any, x: Any, index: Any, value: Any, axis: int) -> Any:
    return x.at[(*[slice(None)] * axis, index)].add(value)


def sparse_product(scipy: Any, x: Any, index: Any, value: Any, axis: int) -> Any:
    columns = np.ones(len(index), value.dtype), index, np.arange(len(index) + 1)
    return x + scipy.sparse.csc_array(columns, (len(x), len(index))) @ value


def in_paddle(paddle: Any, x: Any, index: Any, value: Any, axis: int) -> Any:
    return paddle.index_add(x, index, axis, value)


TORCH = Peer("torch", in_torch, "unchecked")
# These take every dtype.
GENERAL_PEERS = [
    TORCH,
    Peer("torch", repeatable, "repeatable", backends=("cuda",)),
    Peer("jax", in_jax, "unchecked"),
]
PEERS = [
    *GENERAL_PEERS,
    Peer("cupy", add_at, "unchecked"),
    Peer("numpy", add_at),
    Peer("scipy", sparse_product, "sparse product"),
    Peer("paddle", in_paddle),
]


def uniform(data: Data, length: int, slots: int) -> Any:
    return data.integers(length, slots)


def operands(
    data: Data, index: Any, slots: int, width: int = 1, outer: int = 1, dtype: str = "float32"
) -> list[Any]:
    """Arrays of shape (outer, rows, width), without those sizes where they are 1."""
    before, after = (outer,) * (outer > 1), (width,) * (width > 1)
    x, value = (data.normal((*before, rows, *after)) for rows in (slots, len(index)))
    return [data.cast(x, dtype), index, data.cast(value, dtype)]


def case(name: str, inputs: Callable[[Data], list[Any]], axis: int = 0, **more: Any) -> Workload:
    return Workload(
        f"index_add/{name}",
        inputs,
        {"axis": axis},
        equivalent=exact,
        scratch_per_input=4,
        # The order of a float64 sum can move its rounding by a unit.
        **{"peers": [TORCH], "tolerance": 2**-23, **more},
    )


def graph(ids: Ids) -> Callable[[Data], list[Any]]:
    def inputs(data: Data) -> list[Any]:
        nodes = data.scaled(65536)
        return operands(data, ids(data, data.N // 64, nodes), nodes, 64)

    return inputs


def embedding(data: Data) -> list[Any]:
    words = data.scaled(50_000)
    return operands(data, zipf(data, data.scaled(65536), words), words, 4096, dtype="bfloat16")


WORKLOADS = [
    case(
        "graph",
        graph(uniform),
        peers=[*PEERS, Peer("compile", in_torch, "unchecked")],
        cuda=Micros(280),
        cpu=Faster(2),
    ),
    case("graph-zipf", graph(zipf), peers=PEERS, cuda=Micros(300), cpu=Faster(2)),
    case(
        "scalars-zipf",
        lambda data: operands(data, zipf(data, data.M, 1000), 1000),
        peers=PEERS,
        cuda=Micros(200),
        cpu=Faster(2),
    ),
    case(
        "embedding-zipf",
        embedding,
        peers=GENERAL_PEERS,
        tolerance=2**-8,
        cuda=Micros(650),
        cpu=Faster(2),
    ),
]

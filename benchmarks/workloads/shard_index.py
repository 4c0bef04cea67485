from collections.abc import Callable
from typing import Any

from ..data import Data
from ..targets import Faster, Micros
from ..workload import Peer, Workload

INDEX_NUM = 1_000_003


def where(xp: Any, ids: Any, index_num: int, nshards: int, shard_id: int) -> Any:
    size = -(-index_num // nshards)
    return xp.where(ids // size == shard_id, ids % size, -1)


PEERS = [
    *(Peer(name, where, "unchecked") for name in ("numpy", "torch", "cupy", "compile", "jax")),
    Peer("paddle", lambda paddle, ids, **attrs: paddle.shard_index(ids, **attrs)),
]


def case(name: str, ids: Callable[[Data], Any], **more: Any) -> Workload:
    return Workload(
        f"shard_index/{name}",
        lambda data: [ids(data).reshape(-1, 1)],  # the only shape that Paddle takes
        {"index_num": INDEX_NUM, "nshards": 8, "shard_id": 3},
        PEERS,
        equivalent=where,
        **more,
    )


WORKLOADS = [
    workload
    for name, ids, checked, deferred, cpu in [
        ("i64", lambda d: d.integers(d.N, INDEX_NUM), Micros(375), Micros(360), Faster(4)),
        ("i32", lambda d: d.integers(d.N, INDEX_NUM, "int32"), Micros(196), Micros(183), Faster(4)),
        (
            "small",
            lambda d: d.integers(4096, INDEX_NUM),
            Micros(18, scaled=False),
            Micros(14, scaled=False),
            Faster(1 / 1.5, than="paddle"),
        ),
    ]
    for workload in (
        case(name, ids, cuda=checked, cpu=cpu),
        case(f"{name}-deferred", ids, cuda=deferred, deferred=True, backend="cuda"),
    )
]

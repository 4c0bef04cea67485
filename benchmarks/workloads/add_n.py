from collections.abc import Callable
from typing import Any

from ..data import Data
from ..targets import Faster, Micros
from ..workload import Peer, Workload


def chain(xp: Any, inputs: list[Any]) -> Any:
    if len(inputs) == 1:
        return inputs[0] + 0  # a sum is a new array
    total = inputs[0] + inputs[1]
    for x in inputs[2:]:
        total += x
    return total


def stack(xp: Any, inputs: list[Any]) -> Any:
    return xp.stack(inputs).sum(0)


def equivalent(torch: Any, inputs: list[Any]) -> Any:
    total = inputs[0].to(torch.promote_types(inputs[0].dtype, torch.float32), copy=True)
    for x in inputs[1:]:
        total += x
    return total.to(inputs[0].dtype)


MAX_COMPILED_INPUTS = 64

PEERS = [
    *(Peer(library, chain) for library in ("numpy", "torch", "cupy", "jax")),
    Peer("torch", stack, "stack"),
    Peer("paddle", lambda paddle, inputs: paddle.add_n(inputs)),
]


def case(name: str, count: int, one: Callable[[Data], Any], **more: Any) -> Workload:
    slow = "compiling takes tens of seconds" if count > MAX_COMPILED_INPUTS else ""
    return Workload(
        f"add_n/{name}",
        lambda data: [[one(data) for _ in range(count)]],
        peers=[*PEERS, Peer("compile", chain, skipped=slow)],
        equivalent=equivalent,
        **more,
    )


WORKLOADS = [
    case("8-f32", 8, lambda d: d.uniform(d.M), cuda=Micros(203), cpu=Faster(1)),
    case(
        "64-bf16", 64, lambda d: d.uniform(d.M // 8, "bfloat16"), cuda=Micros(96), cpu=Faster(1.5)
    ),
    case("2-f16", 2, lambda d: d.uniform(d.N, "float16"), cuda=Micros(135), cpu=Faster(1)),
    case("256-small", 256, lambda d: d.uniform(4096), cuda=Micros(80, scaled=False)),
]

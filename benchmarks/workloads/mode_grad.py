from collections.abc import Callable
from typing import Any

from ..data import Data
from ..targets import Micros
from ..workload import Peer, Workload


def scatter(torch: Any, x: Any, indices: Any, out_grad: Any) -> Any:
    return torch.zeros_like(x).scatter_(1, indices[:, None], out_grad[:, None])


def assign(xp: Any, x: Any, indices: Any, out_grad: Any) -> Any:
    x_grad = xp.zeros_like(x)
    x_grad[xp.arange(len(x)), indices] = out_grad
    return x_grad


def select(xp: Any, x: Any, indices: Any, out_grad: Any) -> Any:
    return xp.where(xp.arange(x.shape[1]) == indices[:, None], out_grad[:, None], 0)


PEERS = [
    Peer("torch", scatter, "zeros + scatter"),
    Peer("compile", scatter, "unchecked"),
    Peer("numpy", assign),
    Peer("cupy", assign, "unchecked"),
    Peer("jax", select, "unchecked"),
]


def case(name: str, x: Callable[[Data], Any], **more: Any) -> Workload:
    def inputs(data: Data) -> list[Any]:
        forward_input = x(data)
        rows, length = forward_input.shape
        return [forward_input, data.integers(rows, length), data.normal(rows)]

    return Workload(f"mode_grad/{name}", inputs, {}, PEERS, equivalent=scatter, unread=[0], **more)


def rows_1k(data: Data) -> Any:
    return data.normal((data.M // 1024, 1024))


WORKLOADS = [
    case("rows-1k", rows_1k),
    case("rows-1k-deferred", rows_1k, deferred=True, backend="cuda", cuda=Micros(28)),
]

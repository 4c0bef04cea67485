from collections.abc import Callable
from typing import Any

from ..data import LARGE, Data
from ..targets import Micros, Target, TimesFloor
from ..workload import Peer, Workload

K = 8
WIDTH = 4096


def route(torch: Any, expert_ids: Any, num_experts: int, capacity: None) -> Any:
    """What a model would do by hand. It leaves out `slots`, and allows no dropped token."""
    flat = expert_ids.reshape(-1)
    if flat.is_cuda:  # where bincount would sync
        counts = torch.histc(flat, num_experts, 0, num_experts)
    else:
        counts = torch.bincount(flat, minlength=num_experts)
    return counts, counts.cumsum(0), flat.argsort(stable=True)


def route_exactly(torch: Any, expert_ids: Any, num_experts: int, capacity: None) -> Any:
    counts, ends, order = route(torch, expert_ids, num_experts, capacity)
    offsets = torch.cat([ends.new_zeros(1), ends])
    return counts, offsets, order, order.argsort().reshape(expert_ids.shape)


def permute(torch: Any, x: Any, slots: Any) -> Any:
    flat = slots.reshape(-1)
    tokens = torch.arange(len(flat), device=flat.device) // slots.shape[1]
    return x.index_select(0, torch.empty_like(flat).scatter_(0, flat, tokens))


def unpermute(torch: Any, y: Any, slots: Any, weights: Any) -> Any:
    rows = y.index_select(0, slots.reshape(-1)).reshape(*slots.shape, -1)
    return (rows * weights.to(y.dtype)[..., None]).sum(1)


def unpermute_in_float32(torch: Any, y: Any, slots: Any, weights: Any) -> Any:
    return sum(weights[:, j, None] * y[slots[:, j]] for j in range(K)).to(y.dtype)  # type: ignore[union-attr]


def in_torch(function: Callable[..., Any], label: str) -> list[Peer]:
    return [Peer(library, function, label) for library in ("torch", "compile")]


def route_case(tokens: int, k: int, experts: int, target: Target) -> Workload:
    return Workload(
        f"moe_route/{tokens}x{k}-of-{experts}",
        lambda data: [data.integers((tokens, k), experts)],
        {"num_experts": experts, "capacity": None},
        in_torch(route, "no slots"),
        cuda=target,
        equivalent=route_exactly,
    )


def token_count(data: Data) -> int:
    return max(1, 32768 * data.N // LARGE["cuda"])


def routed_slots(data: Data) -> Any:
    """The slots of tokens spread evenly over 256 experts."""
    ids = data.integers(token_count(data) * K, 256)
    return ids.argsort(stable=True).argsort().reshape(-1, K)


WORKLOADS = [
    route_case(4096, 8, 256, Micros(25, scaled=False)),
    route_case(32768, 8, 256, Micros(30, scaled=False)),
    route_case(2**20, 2, 64, Micros(70)),
    Workload(
        "moe_permute",
        lambda data: [data.normal((token_count(data), WIDTH), "bfloat16"), routed_slots(data)],
        peers=in_torch(permute, "no drops"),
        cuda=TimesFloor(1.15),
        equivalent=permute,
    ),
    Workload(
        "moe_unpermute",
        lambda data: [
            data.normal((token_count(data) * K, WIDTH), "bfloat16"),
            routed_slots(data),
            data.uniform((token_count(data), K)),
        ],
        peers=in_torch(unpermute, "no drops"),
        cuda=TimesFloor(1.15),
        equivalent=unpermute_in_float32,
        tolerance=2**-7,  # one step of bfloat16
    ),
]

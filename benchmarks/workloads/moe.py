from collections.abc import Callable
from typing import Any

from ..data import Data
from ..targets import Micros, Target, TimesFloor
from ..workload import Peer, Workload

TOKENS = 32768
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
    flat = expert_ids.reshape(-1)
    counts, order = torch.bincount(flat, minlength=num_experts), flat.argsort(stable=True)
    offsets = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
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


def route_case(name: str, ids: Callable[[Data], Any], experts: int, **more: Any) -> Workload:
    return Workload(
        f"moe_route/{name}",
        lambda data: [ids(data)],
        {"num_experts": experts, "capacity": None},
        in_torch(route, "no slots"),
        equivalent=route_exactly,
        **more,
    )


def batch_case(tokens: int, k: int, experts: int, target: Target) -> Workload:
    name = f"{tokens}x{k}-of-{experts}"
    return route_case(name, lambda data: data.integers((tokens, k), experts), experts, cuda=target)


def with_ends(experts: int, data: Data, ids: Any) -> list[Any]:
    return [ids, data.xp.bincount(ids, minlength=experts).cumsum(0), len(ids)]


def assign_case(name: str, inputs: Callable[[Data], list[Any]]) -> Workload:
    def assign(torch: Any, x: Any, cum_count: Any, eff_num_len: int) -> Any:
        return x.argsort(stable=True)

    return Workload(f"assign_pos/{name}", inputs, peers=[Peer("torch", assign)], equivalent=assign)


def with_quotas(experts: int, data: Data, ids: Any) -> list[Any]:
    return [ids, data.integers(experts, 2 * len(ids) // experts)]


def prune(torch: Any, gate_idx: Any, expert_count: Any, n_expert: int, n_worker: int) -> Any:
    _, offsets, _, slots = route_exactly(torch, gate_idx, n_expert * n_worker, None)
    return torch.where(slots - offsets[gate_idx] < expert_count[gate_idx], gate_idx, -1)


def prune_case(name: str, inputs: Callable[[Data], list[Any]], experts: int) -> Workload:
    attrs = {"n_expert": experts, "n_worker": 1}
    peers = [Peer("torch", prune)]
    return Workload(f"prune_gate_by_capacity/{name}", inputs, attrs, peers, equivalent=prune)


def routed_slots(data: Data) -> Any:
    """The slots of tokens spread evenly over 256 experts."""
    ids = data.integers(data.scaled(TOKENS) * K, 256)
    return ids.argsort(stable=True).argsort().reshape(-1, K)


WORKLOADS = [
    batch_case(4096, 8, 256, Micros(25, scaled=False)),
    batch_case(32768, 8, 256, Micros(30, scaled=False)),
    batch_case(2**20, 2, 64, Micros(70)),
    route_case(
        "many-experts",
        lambda data: data.integers((data.M // 2, 2), 2**20),
        2**20,
        cuda=Micros(1200),
        scratch_per_input=4,
    ),
    Workload(
        "moe_permute",
        lambda data: [data.normal((data.scaled(TOKENS), WIDTH), "bfloat16"), routed_slots(data)],
        peers=in_torch(permute, "no drops"),
        cuda=TimesFloor(1.15),
        equivalent=permute,
    ),
    Workload(
        "moe_unpermute",
        lambda data: [
            data.normal((data.scaled(TOKENS) * K, WIDTH), "bfloat16"),
            routed_slots(data),
            data.uniform((data.scaled(TOKENS), K)),
        ],
        peers=in_torch(unpermute, "no drops"),
        cuda=TimesFloor(1.15),
        equivalent=unpermute_in_float32,
        tolerance=2**-7,  # one step of bfloat16
    ),
]

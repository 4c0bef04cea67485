from collections.abc import Callable
from typing import Any

from ..data import Data
from ..targets import Faster, Micros
from ..workload import Peer, Workload
from .bincount import MAX_CUPY_BINS, fixed_length_peers


def bincount(xp: Any, numbers: Any, upper_range: int) -> Any:
    return xp.bincount(numbers.reshape([-1]), minlength=upper_range)


def histc(torch: Any, numbers: Any, upper_range: int) -> Any:
    return torch.histc(numbers, upper_range, 0, upper_range)


def equivalent(torch: Any, numbers: Any, upper_range: int) -> Any:
    kept = numbers[(numbers >= 0) & (numbers < upper_range)]
    return torch.bincount(kept, minlength=upper_range).to(numbers.dtype)


def case(name: str, experts: int, numbers: Callable[[Data], Any], **more: Any) -> Workload:
    too_large = "its scratch would fill the card" if experts > MAX_CUPY_BINS else ""
    peers = [Peer(library, bincount, "bincount") for library in ("numpy", "torch", "paddle")]
    peers += [Peer("torch", histc, "histc", backends=["cuda"])]  # on the CPU it takes no integers
    peers += [Peer("cupy", bincount, "bincount", skipped=too_large)]
    return Workload(
        f"number_count/{name}",
        lambda data: [numbers(data)],
        {"upper_range": experts},
        peers + fixed_length_peers(experts, "unchecked"),
        equivalent=equivalent,
        **more,
    )


WORKLOADS = [
    case(name, experts, numbers, cuda=cuda, cpu=Faster(1.5))
    for name, experts, numbers, cuda in [
        ("moe-256", 256, lambda d: d.integers((32768, 8), 256), Micros(10, scaled=False)),
        ("large-64", 64, lambda d: d.integers(d.N, 64), Micros(180)),
    ]
]

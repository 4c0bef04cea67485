"""The ways to state how fast a workload should be. Each resolves to a time in µs, or None."""

from collections.abc import Mapping
from dataclasses import dataclass

# The copy bandwidth of the H100 for which the absolute targets are set, in bytes a second.
H100_BANDWIDTH = 3.02e12
# A bandwidth this close to it is the same card on another day, and loosens no target.
SAME_CARD = 0.05


@dataclass(frozen=True)
class Evidence:
    """What one run measured, that a target can depend on."""

    bandwidth: float
    floor_us: float
    peers: Mapping[str, float]
    workloads: Mapping[str, float]


@dataclass(frozen=True)
class Micros:
    """A time on an H100. It scales with the card's bandwidth, unless launches bound it."""

    us: float
    scaled: bool = True

    def resolve(self, run: Evidence) -> float | None:
        slowdown = H100_BANDWIDTH / run.bandwidth
        return self.us * slowdown if self.scaled and abs(slowdown - 1) > SAME_CARD else self.us


@dataclass(frozen=True)
class TimesFloor:
    factor: float

    def resolve(self, run: Evidence) -> float | None:
        return self.factor * run.floor_us


@dataclass(frozen=True)
class Faster:
    """So many times faster than the best peer, or than a named one. 1 is level."""

    factor: float
    than: str | None = None

    def resolve(self, run: Evidence) -> float | None:
        times = [us for name, us in run.peers.items() if self.than in (None, name)]
        return min(times) / self.factor if times else None


@dataclass(frozen=True)
class TimesWorkload:
    """A multiple of opframe's own time on an earlier workload."""

    factor: float
    name: str

    def resolve(self, run: Evidence) -> float | None:
        return self.factor * run.workloads[self.name] if self.name in run.workloads else None


Target = Micros | TimesFloor | Faster | TimesWorkload

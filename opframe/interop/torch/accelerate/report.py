"""What happened to each call."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Self

TAKEN = None


class Report:
    """The calls of this process since `accelerate()`, by operator. It is a context manager."""

    def __init__(self, on_stop: Callable[["Report"], None]) -> None:
        self._on_stop = on_stop
        # By operator and reason.
        self.calls: dict[tuple[str, str | None], int] = defaultdict(int)
        self.given_back: Counter[str] = Counter()

    @property
    def taken(self) -> Counter[str]:
        """The calls that opframe served."""
        return Counter({name: n for (name, why), n in self.calls.copy().items() if why is TAKEN})

    @property
    def left(self) -> Counter[str]:
        """The calls that were left to torch."""
        left: Counter[str] = Counter()
        for (name, why), count in self.calls.copy().items():
            if why is not TAKEN:
                left[name] += count
        return left

    def stop(self) -> None:
        """Undo the `accelerate()` that gave this report. A second time it does nothing."""
        self._on_stop(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def __str__(self) -> str:
        taken, left, calls = self.taken, self.left, Counter(self.calls.copy())
        lines = [f"opframe took {taken.total()} of {calls.total()} calls"]
        for name in sorted(taken | left):
            lines.append(f"  {name}: {taken[name]} taken, {left[name]} left")
            reasons = [(why, n) for (other, why), n in calls.most_common() if other == name and why]
            lines += [f"    {count} left: {why}" for why, count in reasons]
            if times := self.given_back[name]:
                lines.append(
                    f"    given back to torch {'once' if times == 1 else f'{times} times'}, as "
                    "looking cost more than it saved; the calls made meanwhile are not counted"
                )
        return "\n".join(lines)

    __repr__ = __str__


# The reports that have not been stopped, oldest first.
OPEN: list[Report] = []

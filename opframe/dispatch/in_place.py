"""Replay for a call whose `out=` is its first input, of an op that is tagged `inplace`."""

import contextlib
from collections.abc import Callable
from typing import Any

from ..core.tensor import Tensor
from ..registry.op import Op
from . import replay, shortcut
from .plan import Plan


class InPlace:
    """What a plan keeps for such calls. It holds no array."""

    def __init__(self, inputs: list[Any]) -> None:
        self.size, *self.other_sizes = (tensor.nbytes for tensor in inputs if tensor is not None)
        self.calls, self.reviewed = 0, False
        self.replay: Callable[..., Any] | None = None

    def run(self, x: Tensor, start: int, *others: int) -> bool:
        """Replay the call, given the inputs' addresses, unless another input overlaps `x`."""
        for address, size in zip(others, self.other_sizes, strict=True):
            if -size < address - start < self.size:
                return False
        if self.replay is None or not x.library.writable(x):
            return False
        x.library.mark_written(x)
        return self.replay(start, *others) is None


def replayed(op: Op, plan: Plan, inputs: list[Any], as_written: Any) -> bool:
    """Count a call on plain inputs, and say whether a replay has done it."""
    state = plan.in_place
    if state is None:
        x = inputs[0]
        suits = "inplace" in op.entry.tags and op.single_output and not op.has_lists
        if not (suits and plan.kernel.replay and plan.metas[0] == (x.shape, x.dtype)):
            return False
        state = plan.in_place = InPlace(inputs)
    state.calls += 1
    if state.calls >= replay.period and plan.attrs.shared:
        if not state.reviewed:
            state.replay = plan.backend.record(op, plan, inputs, in_place=True)
        state.calls, state.reviewed = 0, True
        if state.replay and as_written:
            with contextlib.suppress(shortcut.Unsuitable):
                replay.add_shortcut(op, plan, shortcut.to_in_place(op, plan, as_written))
    return bool(state.replay) and state.run(inputs[0], *replay.addresses(inputs))

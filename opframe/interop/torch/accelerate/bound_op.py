"""An op as its stand-ins get it."""

from typing import Any

import torch

from ....core.backend import THREAD_LIMIT
from ....dispatch import executor
from ....dispatch.deferred_errors import THREAD, PendingErrors
from ....registry.op import Op
from ..internals import TORCH
from . import internals

# A call of torch's is no part of the program's `deferred_checks`. Nobody reads these.
RAISING, IGNORING = [PendingErrors(deferring=False)], [PendingErrors(deferring=True)]


class BoundOp:
    """`opframe.run` for one op, on no more threads than torch would use."""

    def __init__(self, op: Op) -> None:
        self.op = op

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.run(RAISING, args, kwargs)

    def unchecked(self, *args: Any, **kwargs: Any) -> Any:
        """For data that the stand-in has checked: no error in it is waited for, or raised."""
        return self.run(IGNORING, args, kwargs)

    def run(
        self, errors: list[PendingErrors], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        outer = THREAD.working_for, THREAD_LIMIT.count
        THREAD.working_for, THREAD_LIMIT.count = errors, torch.get_num_threads()
        try:
            if not TORCH.may_be_dual():
                return executor.call(self.op, args, kwargs)
            with internals.with_autograd():
                return executor.call(self.op, args, kwargs)
        finally:
            THREAD.working_for, THREAD_LIMIT.count = outer

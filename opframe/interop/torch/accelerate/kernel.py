"""The function that torch's dispatcher calls in place of one overload's own kernel.

It sits at `BackendSelect`, the last stop before a device's kernel, so autograd, autocast and
tracers have all had their turn. A composite operator has no gradient but that of its parts, and
never gets that far, so there it sits at autograd's keys too.
"""

import threading
from typing import Any

import torch

from ....core.errors import CompileError, OpError
from ....registry.op import Op
from ....registry.stand_ins import StandIn
from ..internals import TORCH
from . import internals, written
from .bound_op import BoundOp
from .report import TAKEN
from .takeover import FAILED_COST, LEFT_COST, Takeover

Key = torch.DispatchKey
NO_GAIN = "torch is as quick on such a call"
NOT_DENSE = "it is being traced, or is not on dense CPU or CUDA tensors"
# What a taken call is believed to save, in µs, if its stand-in does not say.
UNKNOWN_SAVING = 100
# By a call's dispatch keys: those that lead to torch's kernel, and whether nothing lies between.
ROUTES: dict[int, tuple[Any, bool]] = {}
has_names = getattr(torch.Tensor, "has_names", lambda tensor: False)  # Gone in torch 2.13.


class ThreadState(threading.local):
    # The operator that torch is running for a call that was left. One overload may call another.
    leaving: Any = None


THREAD = ThreadState()


def route(keys: Any) -> tuple[Any, bool]:
    below = keys & internals.keys_below(Key.AutogradFunctionality)
    first = below.remove(Key.ADInplaceOrView).remove(Key.BackendSelect).highestPriorityTypeId()
    rest = keys & internals.keys_below(Key.BackendSelect)
    return ROUTES.setdefault(keys.raw_repr(), (rest, first in (Key.CPU, Key.CUDA)))


class Kernel:
    def __init__(self, takeover: Takeover, overload: Any, op: Op, stand_in: StandIn) -> None:
        self.takeover, self.overload = takeover, overload
        self.op, self.function = BoundOp(op), stand_in.function
        self.saving = None if takeover.always else stand_in.saving
        self.redispatch = internals.redispatcher(overload)
        self.composite = internals.has_kernel(overload, "CompositeImplicitAutograd")
        self.keys = ["BackendSelect", *["AutogradCPU", "AutogradCUDA"] * self.composite]
        arguments = internals.schema_of(overload).arguments
        self.outs = [a.name for a in arguments if a.is_out]
        self.in_place = any(a.is_write and not a.is_out for a in arguments)
        # The dispatcher leaves out the arguments that have their defaults.
        self.defaults = tuple(a.default_value for a in arguments if not a.kwarg_only)
        self.keywords = {
            a.name: a.default_value for a in arguments if a.kwarg_only and not a.is_out
        }
        self.first_errors: dict[type, str] = {}
        # Each try would take as long as a compile does.
        self.does_not_compile = False

    def call(self, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        rest, dense = ROUTES.get(keys.raw_repr()) or route(keys)
        takeover, outer = self.takeover, THREAD.leaving
        if outer is takeover:
            return self.redispatch(rest, *args, **kwargs)
        reason, cost = NOT_DENSE, LEFT_COST
        if dense:
            values = args + self.defaults[len(args) :]
            if self.keywords:
                values += tuple(map(kwargs.get, self.keywords, self.keywords.values()))
            try:
                saving = self.saving(*values) if self.saving else UNKNOWN_SAVING
                if saving > 0:
                    results = self.take(values, kwargs)
                    takeover.count(TAKEN, saving)
                    return results
                reason = NO_GAIN
            except Exception as error:  # If the call is at fault, torch has its own error for it.
                if self.in_place and isinstance(error, MemoryError):  # It may be half done.
                    raise torch.OutOfMemoryError(str(error)) from None
                reason, cost = self.reason_for(error), FAILED_COST
        takeover.count(reason, -cost)
        THREAD.leaving = takeover
        try:
            return self.redispatch(rest, *args, **kwargs)
        finally:
            THREAD.leaving = outer

    def take(self, values: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.does_not_compile and values[0].is_cuda:
            raise NotImplementedError(self.first_errors[CompileError])
        # Autograd has seen the call already, and must not see the op.
        detach_all = not self.composite and (self.in_place or TORCH.may_be_dual())
        arguments = list(values)
        for index, value in enumerate(values):
            if isinstance(value, torch.Tensor):
                if has_names(value):
                    raise NotImplementedError("a tensor has named dimensions")
                if detach_all or (value.requires_grad and not self.composite):
                    arguments[index] = value.detach()
        if self.in_place:
            written.check_apart(values[0], values[1:])
            self.function(self.op, *arguments)
            return values[0]
        if not self.outs:
            return self.function(self.op, *arguments)
        outs = [kwargs[name] for name in self.outs]
        for index, out in enumerate(outs):
            written.check_apart(out, (*values, *outs[:index]))
        return written.fill(outs, self.function(self.op, *arguments))

    def reason_for(self, error: Exception) -> str:
        """An error's text may hold the call's values, so the first of a class speaks for all."""
        text = str(error).partition("\n")[0]
        if isinstance(error, NotImplementedError):
            return text or "the stand-in gave no reason"
        text = text if isinstance(error, OpError) else f"{type(error).__name__}: {text}"
        reason = self.first_errors.setdefault(type(error), f"an error, the first being: {text}")
        self.does_not_compile |= type(error) is CompileError
        return reason

"""Turns guard bands and poison on, by swapping each backend's context class."""

import contextlib
from collections.abc import Iterator

from ...backends.cpu.split import SplitCPUContext
from ...core.backend import BACKEND_NAMES, BACKENDS
from ...dispatch.guard import Guarded
from ...registry import table

# Huge in every dtype, and NaN or -1. No right answer equals both.
POISONS = (0x7B, 0xFF)


class FaultError(AssertionError):
    """An op did something wrong."""


@contextlib.contextmanager
def guarded(poison: int = POISONS[0]) -> Iterator[None]:
    """Guard the outputs and scratch of every call that this process makes inside the block.

    They start out filled with the byte `poison`. A write just outside one raises `AssertionError`
    at the end of the block.
    """
    contexts = {BACKENDS[name]: BACKENDS[name].context for name in BACKEND_NAMES}
    outer_poison, Guarded.poison = getattr(Guarded, "poison", poison), poison
    for backend in contexts:
        if not issubclass(backend.context, Guarded):
            backend.context = backend.guarded_context
    table.forget_plans()  # A replay keeps the context that it was recorded with.
    try:
        yield
    finally:
        for backend, context in contexts.items():
            backend.context = context
        table.forget_plans()
        Guarded.poison = outer_poison
        if overruns := [text for b in contexts for text in b.guarded_context.take_overruns()]:
            raise FaultError(overruns[0])


@contextlib.contextmanager
def splitting(keeps_grain: bool) -> Iterator[None]:
    """Split the `parallel_for` of the guarded CPU calls inside the block."""
    backend = BACKENDS["cpu"]
    outer, backend.context = backend.context, SplitCPUContext
    SplitCPUContext.keeps_grain, SplitCPUContext.shortfall = keeps_grain, 0
    try:
        yield
    finally:
        backend.context = outer
        table.forget_plans()

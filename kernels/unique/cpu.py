"""The steps of unique on the CPU."""

import numpy as np

from opframe import CPUContext, Tensor

from ..common.keys import order_of
from ..common.loops import loop
from ..common.sort.cpu import GRAIN, stable_order
from .cpu_slices import key_range, leading_keys, splitting_keys
from .cpu_sort import by_sorting, elements_of
from .cpu_table import by_tables, renumber
from .groups import Groups, Wanted

__all__ = ["by_appearance", "distinct", "key_range", "leading_keys", "splitting_keys", "widened"]


def distinct(ctx: CPUContext, x: Tensor, wanted: Wanted, bits: int | None = None) -> Groups:
    """Group the elements of `x`, which is not empty. A bound on their `bits` is of no use."""
    elements, order = elements_of(x), order_of(x.dtype)
    groups = by_tables(ctx, elements, x.dtype, wanted)
    return groups or by_sorting(ctx, elements, order, x.dtype, wanted)


def by_appearance(ctx: CPUContext, groups: Groups, length: int) -> Groups:
    """The same groups in order of their firsts. It reuses their memory."""
    assert groups.firsts is not None
    firsts = groups.firsts.data
    firsts[:], order = stable_order(ctx, firsts, order_of(firsts.dtype))
    if groups.counts is not None:
        groups.counts.data[:] = groups.counts.data[order]
    if groups.inverse is not None:
        ranks = np.empty(groups.size, np.int64)
        ctx.parallel_for(invert, groups.size, order, ranks, grain=GRAIN)
        ctx.parallel_for(renumber, length, groups.inverse.data, ranks, grain=GRAIN)
    return groups


@loop
def invert(start: int, stop: int, order: np.ndarray, ranks: np.ndarray) -> None:
    for rank in range(start, stop):
        ranks[order[rank]] = rank


def widened(ctx: CPUContext, positions: Tensor) -> Tensor:
    wide = ctx.empty(positions.size, np.int64)
    wide.data[:] = positions.data
    return wide

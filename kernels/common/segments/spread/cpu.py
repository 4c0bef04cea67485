"""`spread_gradient` on the CPU."""

import numpy as np

import opframe
from opframe import Tensor
from opframe.half import load, store

from ...loops import loop
from ...simd import where
from ..cpu import GRAIN
from ..cpu_routes import check_ids, count_rows, flat_ids, flat_values, wrapped
from ..pools import MEAN, SUM
from ..routes import Routes


def spread_gradient(
    ctx: opframe.CPUContext,
    routes: Routes,
    out_grad: Tensor,
    values_grad: Tensor,
    pool: int,
    values: Tensor | None = None,
    out: Tensor | None = None,
    alpha: int | float = 1,
    counts: Tensor | None = None,
) -> None:
    _, outer, length, slots, width, *_ = routes
    all_good = False
    if values_grad.size:
        ids, uncounted = flat_ids(routes.ids), pool == MEAN and counts is None
        rows = counts.data if counts else np.zeros(slots + 1 if uncounted else 0, np.int64)
        if uncounted:
            count_rows(0, length, ids, routes.wrap, rows)
        tensors = values or out_grad, out or out_grad, out_grad, values_grad
        arrays = [flat_values(tensor, pool) for tensor in tensors]
        arguments = ids, routes.wrap, rows, *arrays, length, slots, width
        grain = -(-GRAIN // width)
        all_good = all(
            ctx.parallel_for(spread, outer * length, *arguments, pool, float(alpha), grain=grain)
        )
    if not all_good:
        check_ids(ctx, routes)


@loop
def spread(
    start: int,
    stop: int,
    ids: np.ndarray,
    wrap: int,
    counts: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
    out_grad: np.ndarray,
    values_grad: np.ndarray,
    length: int,
    slots: int,
    width: int,
    pool: int,
    alpha: float,
) -> bool:
    all_good, zero, plain = True, np.float32(0), pool == SUM and alpha == 1
    for slab in range(start // length, (stop - 1) // length + 1):
        low, high = max(start - slab * length, 0), min(stop - slab * length, length)
        if plain and width == 1:
            for row in range(low, high):
                slot = wrapped(ids, row, wrap)
                good = np.uint64(slot) < np.uint64(slots)
                gradient = load(out_grad, slab * slots + slot) if good else zero
                store(values_grad, slab * length + row, gradient)
                all_good &= bool(good)
            continue
        for row in range(low, high):
            slot = wrapped(ids, row, wrap)
            source, target = (slab * slots + slot) * width, (slab * length + row) * width
            if np.uint64(slot) >= np.uint64(slots):
                all_good = False
                for k in range(width):
                    store(values_grad, target + k, zero)
            elif plain:
                for k in range(width):
                    store(values_grad, target + k, load(out_grad, source + k))
            elif pool <= MEAN:
                count = load(counts, slot) if pool == MEAN else 1
                for k in range(width):
                    wide = np.float64(load(out_grad, source + k))
                    store(values_grad, target + k, wide / count if pool == MEAN else wide * alpha)
            else:
                for k in range(width):
                    won = load(values, target + k) == load(out, source + k)
                    store(values_grad, target + k, where(won, load(out_grad, source + k), zero))
    return all_good

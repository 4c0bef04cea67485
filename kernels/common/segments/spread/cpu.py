"""`spread_gradient` on the CPU."""

import numpy as np

import opframe
from opframe import Tensor
from opframe.half import load, store

from ...loops import loop
from ..cpu import GRAIN
from ..cpu_routes import check_ids, count_rows, flat_ids, flat_values, slot_of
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
    slab, row = divmod(start, length)
    all_good, zero, plain = True, np.float32(0), pool == SUM and alpha == 1
    for target in range(start * width, stop * width, width):
        slot = slot_of(ids, row, wrap, slots)
        source = (slab * slots + slot) * width
        if slot == slots:
            all_good = False
            for k in range(width):
                store(values_grad, target + k, zero)
        elif plain and width == 1:
            store(values_grad, target, load(out_grad, source))
        elif plain:
            for k in range(width):
                store(values_grad, target + k, load(out_grad, source + k))
        elif pool <= MEAN:
            count = load(counts, slot) if pool == MEAN else 1
            for k in range(width):
                gradient = np.float64(load(out_grad, source + k))
                store(
                    values_grad, target + k, gradient / count if pool == MEAN else gradient * alpha
                )
        else:
            for k in range(width):
                won = load(values, target + k) == load(out, source + k)
                store(values_grad, target + k, load(out_grad, source + k) if won else zero)
        row += 1
        if row == length:
            slab, row = slab + 1, 0
    return all_good

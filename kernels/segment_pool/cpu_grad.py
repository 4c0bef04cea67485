"""The CPU kernel of segment_pool_grad."""

import numpy as np

import opframe
from opframe import half
from opframe.half import load, store

from ..common.loops import loop
from ..common.segments.cpu import GRAIN, rows_up_to
from ..common.segments.pools import MEAN, POOLS, SUM
from .cpu_ids import misplaced_id
from .meta import BAD_ID


def segment_pool_grad(
    ctx: opframe.CPUContext,
    x: opframe.Tensor,
    segment_ids: opframe.Tensor,
    out: opframe.Tensor,
    out_grad: opframe.Tensor,
    pooltype: str,
) -> opframe.Tensor:
    ids, segments = segment_ids.data.reshape(-1), out.shape[0]
    bad = ids[-1] if ids.size and ids[-1] >= segments else misplaced_id(ctx, ids)
    if bad is not None:
        ctx.report(BAD_ID, bad, segments)
        return ctx.output(zero=True)
    x_grad = ctx.output()
    if x.size:
        width, pool = x.size // ids.size, POOLS.index(pooltype)
        arrays = [half.view(tensor.data.reshape(-1)) for tensor in (x, out, out_grad, x_grad)]
        ctx.parallel_for(spread, ids.size, ids, *arrays, width, pool, grain=-(-GRAIN // width))
    return x_grad


@loop
def spread(
    start: int,
    stop: int,
    ids: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
    out_grad: np.ndarray,
    x_grad: np.ndarray,
    width: int,
    pool: int,
) -> None:
    end = rows_up_to(ids, load(ids, start), start)
    count = end - rows_up_to(ids, load(ids, start) - 1, 0)
    for row in range(start, stop):
        if pool == MEAN and row == end:
            end = rows_up_to(ids, load(ids, row), row + 1)
            count = end - row
        source, target = load(ids, row) * width, row * width
        for k in range(width):
            gradient = load(out_grad, source + k)
            if pool == MEAN:
                store(x_grad, target + k, np.float64(gradient) / count)
            elif pool == SUM or load(x, target + k) == load(out, source + k):
                store(x_grad, target + k, gradient)
            else:
                store(x_grad, target + k, np.float32(0))

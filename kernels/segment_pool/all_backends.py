"""segment_pool and its gradient. `cpu.py` and `cuda.py` have the steps that read sorted ids."""

from math import prod

import opframe
from opframe import DeviceContext, Tensor

from ..common.dtypes import FLOATS, ORDERED
from ..common.segments.pools import MEAN, POOLS
from ..common.segments.routes import Routes
from ..common.segments.scatter import reduce_by_id
from ..common.segments.spread import spread_gradient
from .meta import BAD_ID, MISPLACED

BACKENDS = ("cpu", "cuda")
largest_id = opframe.per_backend(__package__, "largest_id")
measure_sorted = opframe.per_backend(__package__, "measure_sorted")
pool_sorted = opframe.per_backend(__package__, "pool_sorted")


@opframe.register_kernel("segment_pool", BACKENDS, ORDERED, replay=True)
def segment_pool(
    ctx: DeviceContext,
    x: Tensor,
    segment_ids: Tensor,
    pooltype: str,
    num_segments: int | None,
    sorted: bool,
) -> Tensor:
    length, pool = x.shape[0], POOLS.index(pooltype)
    if not length:
        return ctx.output(shape=(num_segments or 0, *x.shape[1:]), zero=True)
    if sorted:
        return pool_sorted(ctx, x, segment_ids, pool, num_segments)
    if num_segments is None:
        num_segments = max(largest_id(ctx, segment_ids) + 1, 0)
    out = ctx.output(shape=(num_segments, *x.shape[1:]))
    routes = Routes(segment_ids, 1, length, num_segments, x.size // length, BAD_ID)
    reduce_by_id(ctx, routes, x, out, pool)
    return out


@opframe.register_kernel("segment_pool_grad", BACKENDS, FLOATS, replay=True)
def segment_pool_grad(
    ctx: DeviceContext,
    x: Tensor,
    segment_ids: Tensor,
    out: Tensor,
    out_grad: Tensor,
    pooltype: str,
    sorted: bool,
) -> Tensor:
    x_grad, pool, counts = ctx.output(), POOLS.index(pooltype), None
    length, segments, bad_id = x.shape[0], out.shape[0], MISPLACED if sorted else BAD_ID
    if sorted and length:
        counts = measure_sorted(ctx, segment_ids, segments, pool == MEAN)
    routes = Routes(segment_ids, 1, length, segments, prod(x.shape[1:]), bad_id)
    spread_gradient(ctx, routes, out_grad, x_grad, pool, x, out, counts=counts)
    return x_grad

"""The CPU kernels of segment_pool and its gradient."""

import opframe

from ..common.dtypes import FLOATS, REALS
from ..common.segments.cpu import reduce_segments
from ..common.segments.pools import POOLS
from .cpu_grad import segment_pool_grad
from .cpu_ids import misplaced_id
from .meta import UNSORTED


@opframe.register_kernel("segment_pool", backend="cpu", dtypes=REALS)
def segment_pool(
    ctx: opframe.CPUContext, x: opframe.Tensor, segment_ids: opframe.Tensor, pooltype: str
) -> opframe.Tensor:
    ids = segment_ids.data.reshape(-1)
    bad = misplaced_id(ctx, ids)
    if bad is not None:
        ctx.report(UNSORTED, bad)
    segments = max(int(ids[-1]) + 1, 0) if ids.size else 0
    out = ctx.output(shape=(segments, *x.shape[1:]), zero=True)
    if bad is None and x.size:
        shape = 1, ids.size, x.size // ids.size
        reduce_segments(ctx, x, segment_ids, out, shape, segments, POOLS.index(pooltype))
    return out


opframe.register_kernel("segment_pool_grad", backend="cpu", dtypes=FLOATS)(segment_pool_grad)

"""The CUDA kernel of segment_pool."""

import opframe

from ..common.segments.cuda import DTYPES, reduce_segments
from ..common.segments.pools import POOLS
from .meta import UNSORTED

SEND_LAST_ID = opframe.CudaKernel("segment_pool.cu", "send_last_id", ("int32", "int64"))


@opframe.register_kernel("segment_pool", backend="cuda", dtypes=DTYPES)
def segment_pool(
    ctx: opframe.CUDAContext, x: opframe.Tensor, segment_ids: opframe.Tensor, pooltype: str
) -> opframe.Tensor:
    length = x.shape[0]
    if not length:
        return ctx.output(shape=x.shape)
    box = ctx.mailbox("the shape of its output depends on segment_ids")
    ctx.launch(SEND_LAST_ID[segment_ids.dtype], 1, 1, segment_ids, length, box.ptr)
    ctx.synchronize()  # A sync, for the size of the output.
    segments = max(int(box.words[0]) + 1, 0)
    out = ctx.output(shape=(segments, *x.shape[1:]), zero=True)
    shape, pool = (1, length, x.size // length), POOLS.index(pooltype)
    reduce_segments(ctx, x, segment_ids, out, shape, segments, pool, ctx.verdict(UNSORTED))
    return out

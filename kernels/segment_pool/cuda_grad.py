"""The CUDA kernel of segment_pool_grad."""

import opframe

from ..common.cursor import COORDINATES, THREADS, blocks_for, coordinates
from ..common.dtypes import FLOATS, IDS
from ..common.segments.pools import MEAN, POOLS
from .meta import MISPLACED

MEASURE = opframe.CudaKernel("segment_pool_grad.cu", "measure_segments", IDS)
SPREAD = opframe.CudaKernel(
    "segment_pool_grad.cu", "spread_gradient", FLOATS, IDS, range(len(POOLS)), COORDINATES
)


def segment_pool_grad(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    segment_ids: opframe.Tensor,
    out: opframe.Tensor,
    out_grad: opframe.Tensor,
    pooltype: str,
    sorted: bool,
) -> opframe.Tensor:
    x_grad = ctx.output()
    length, segments, pool = x.shape[0], out.shape[0], POOLS.index(pooltype)
    if not length:
        return x_grad
    counts = ctx.zeros(segments, "int64") if pool == MEAN else None
    kernel, blocks = MEASURE[segment_ids.dtype], ctx.blocks(length, THREADS)
    ctx.launch(
        kernel, blocks, THREADS, segment_ids, length, segments, counts, ctx.verdict(MISPLACED)
    )
    kernel = SPREAD[x.dtype, segment_ids.dtype, pool, coordinates(max(x.size, out.size, length))]
    tensors = x, segment_ids, out, out_grad, counts, x_grad
    blocks = blocks_for(ctx, x_grad)
    ctx.launch(kernel, blocks, THREADS, *tensors, length, segments, x.size // length)
    return x_grad

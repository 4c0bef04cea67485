"""The CUDA kernels of segment_pool and its gradient."""

import opframe

from ..common.dtypes import FLOATS, IDS, REALS
from ..common.mailbox import box_verdict, report_from_box
from ..common.segments.cuda import Reduction
from ..common.segments.pools import POOLS
from .cuda_grad import segment_pool_grad
from .meta import UNSORTED

INSPECT_IDS = opframe.CudaKernel("segment_pool.cu", "inspect_ids", IDS)
THREADS = 256
IDS_PER_BLOCK = 2048


@opframe.register_kernel("segment_pool", backend="cuda", dtypes=REALS)
def segment_pool(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    segment_ids: opframe.Tensor,
    pooltype: str,
    num_segments: int | None,
    sorted: bool,
) -> opframe.Tensor:
    if num_segments is not None or not sorted:
        raise ValueError("num_segments and sorted=False need the CPU")
    length = x.shape[0]
    if not length:
        return ctx.output(shape=x.shape)
    box = ctx.mailbox("the shape of its output depends on segment_ids")
    box.words[1] = 0
    kernel, blocks = INSPECT_IDS[segment_ids.dtype], ctx.blocks(length, IDS_PER_BLOCK)
    ctx.launch(kernel, blocks, THREADS, segment_ids, length, box.ptr, box_verdict(box))
    shape = 1, length, x.size // length
    reduction = Reduction(ctx, x, segment_ids, shape, POOLS.index(pooltype)) if x.size else None
    ctx.synchronize()  # A sync, for the size of the output.
    last_id, has_gaps = box.words[0], box.words[1] != 0
    unsorted = report_from_box(ctx, box, UNSORTED)
    segments = max(last_id + 1, 0)
    out = ctx.output(shape=(segments, *x.shape[1:]), zero=has_gaps or unsorted)
    if reduction and not unsorted:
        reduction.run(out, segments)
    return out


opframe.register_kernel("segment_pool_grad", backend="cuda", dtypes=FLOATS, replay=True)(
    segment_pool_grad
)

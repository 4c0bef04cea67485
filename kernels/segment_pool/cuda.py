"""The steps of segment_pool on the GPU. There is at least one id."""

import opframe
from opframe import CUDAContext, Tensor

from ..common.ids import naming
from ..common.mailbox import box_verdict, report_from_box
from ..common.segments.cuda import Reduction, reduce_segments
from .meta import MISPLACED, UNSORTED

SOME_IDS = ("int32", "int64", "uint8")
INSPECT_IDS = opframe.CudaKernel("segment_pool.cu", "inspect_ids", SOME_IDS)
MEASURE = opframe.CudaKernel("segment_pool.cu", "measure_segments", SOME_IDS)
FIND_LARGEST = opframe.CudaKernel("segment_pool.cu", "find_largest", SOME_IDS)
THREADS = 256
IDS_PER_BLOCK = 2048
# Few blocks, as the host reads a word from each.
LARGE_BLOCK = 1024
ADVICE = "the shape of its output depends on segment_ids, unless num_segments is given"


def pool_sorted(
    ctx: CUDAContext, x: Tensor, segment_ids: Tensor, pool: int, segments: int | None
) -> Tensor:
    length = x.shape[0]
    shape = 1, length, x.size // length
    if segments is not None:
        measure_sorted(ctx, segment_ids, segments, False)
        out = ctx.output(zero=True)
        if out.size:
            reduce_segments(ctx, x, segment_ids, out, shape, segments, pool)
        return out

    box = ctx.mailbox(ADVICE)
    box.words[1] = 0
    kernel, blocks = INSPECT_IDS[segment_ids.dtype], ctx.blocks(length, IDS_PER_BLOCK)
    ctx.launch(kernel, blocks, THREADS, segment_ids, length, box.ptr, box_verdict(box))
    reduction = Reduction(ctx, x, segment_ids, shape, pool) if x.size else None
    ctx.synchronize()  # A sync, for the size of the output.
    last_id, has_gaps = box.words[0], box.words[1] != 0
    unsorted = report_from_box(ctx, box, naming(UNSORTED, segment_ids.dtype))
    segments = max(last_id + 1, 0)
    out = ctx.output(shape=(segments, *x.shape[1:]), zero=has_gaps or unsorted)
    if reduction and not unsorted:
        reduction.run(out, segments)
    return out


def measure_sorted(
    ctx: CUDAContext, segment_ids: Tensor, segments: int, counted: bool
) -> Tensor | None:
    """Check that the ids ascend within the segments and, if `counted`, give each one's rows."""
    length, counts = segment_ids.size, ctx.zeros(segments, "int64") if counted else None
    verdict = ctx.verdict(naming(MISPLACED, segment_ids.dtype))
    kernel, blocks = MEASURE[segment_ids.dtype], ctx.blocks(length, IDS_PER_BLOCK)
    ctx.launch(kernel, blocks, THREADS, segment_ids, length, segments, counts, verdict)
    return counts


def largest_id(ctx: CUDAContext, segment_ids: Tensor) -> int:
    box, length = ctx.mailbox(ADVICE), segment_ids.size
    blocks = ctx.blocks(length, 8 * LARGE_BLOCK, per_sm=1)
    ctx.launch(FIND_LARGEST[segment_ids.dtype], blocks, LARGE_BLOCK, segment_ids, length, box.ptr)
    ctx.synchronize()  # A sync, for the size of the output.
    return int(max(box.words[:blocks]))

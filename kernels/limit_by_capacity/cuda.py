import opframe

from ..common.dtypes import INTEGERS
from .meta import BAD_CAPACITY, BAD_COUNT

LIMIT = opframe.CudaKernel("limit_by_capacity.cu", "limit_by_capacity", INTEGERS, INTEGERS)
THREADS = 128


@opframe.register_kernel("limit_by_capacity", backend="cuda", dtypes=INTEGERS, replay=True)
def limit_by_capacity(
    ctx: opframe.CUDAContext, expert_count: opframe.Tensor, capacity: opframe.Tensor, n_worker: int
) -> opframe.Tensor:
    out, experts = ctx.output(), capacity.size
    kernel = LIMIT[expert_count.dtype, capacity.dtype]
    blocks = ctx.blocks(experts, THREADS, per_sm=16)
    verdicts = ctx.verdict(BAD_COUNT, wait=False), ctx.verdict(BAD_CAPACITY, wait=False)
    ctx.launch(kernel, blocks, THREADS, expert_count, capacity, out, experts, out.size, *verdicts)
    return out

import opframe

from ..common.dtypes import FLOATS, INTEGERS

DROP = opframe.CudaKernel("random_routing.cu", "random_routing", FLOATS, INTEGERS)
THREADS = 256


@opframe.register_kernel("random_routing", backend="cuda", dtypes=FLOATS, replay=True)
def random_routing(
    ctx: opframe.CUDAContext,
    prob: opframe.Tensor,
    topk_value: opframe.Tensor,
    topk_idx: opframe.Tensor,
) -> opframe.Tensor:
    out, tokens = ctx.output(), prob.size
    blocks = ctx.blocks(tokens, THREADS, per_sm=32)
    ctx.launch(
        DROP[prob.dtype, topk_idx.dtype], blocks, THREADS, prob, topk_value, topk_idx, out, tokens
    )
    return out

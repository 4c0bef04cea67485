import opframe

from ..common.dtypes import FLOATS, INTEGERS
from ..common.moe.rows.cuda import BLOCKS_PER_SM, THREADS, aligned, scatter

DOT_ROWS = opframe.CudaKernel(
    "grad_dot_rows.cu", "dot_rows", FLOATS, FLOATS, INTEGERS, (False, True)
)
# A row gets as many threads, up to a warp, as leaves each this much to load.
BYTES_PER_LANE = 32


@opframe.register_kernel("moe_unpermute_grad", backend="cuda", dtypes=FLOATS, replay=True)
def moe_unpermute_grad(
    ctx: opframe.CUDAContext,
    y: opframe.Tensor,
    slots: opframe.Tensor,
    out_grad: opframe.Tensor,
    weights: opframe.Tensor | None,
) -> tuple[opframe.Tensor, opframe.Tensor | None]:
    y_grad = ctx.output(0)
    scatter(ctx, out_grad, slots, weights, y_grad)
    if weights is None:
        return y_grad, None
    weights_grad = ctx.output(1)
    lanes = min(32, 1 << (y.shape[1] * y.dtype.itemsize // (2 * BYTES_PER_LANE)).bit_length())
    kernel = DOT_ROWS[y.dtype, weights.dtype, slots.dtype, aligned(y, out_grad)]
    blocks = ctx.blocks(slots.size * lanes, THREADS, per_sm=BLOCKS_PER_SM)
    sizes = slots.size, slots.shape[1], *y.shape
    ctx.launch(kernel, blocks, THREADS, out_grad, y, slots, weights_grad, *sizes, lanes)
    return y_grad, weights_grad

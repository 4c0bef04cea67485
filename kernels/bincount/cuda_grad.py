import opframe
from opframe import CUDAContext, Tensor

from ..common import cursor
from ..common.axis import split
from ..common.dtypes import FLOATS
from ..common.ids import naming
from .meta import PAST_GRADIENT

GATHER = opframe.CudaKernel(
    "gradient.cu", "gather_bins", ("int32", "int64", "uint8", "bool"), FLOATS, cursor.COORDINATES
)


def bincount_grad(
    ctx: CUDAContext, x: Tensor, weights: Tensor, out_grad: Tensor, axis: int | None
) -> Tensor:
    result = ctx.output()
    if x.size:
        _, length, inner = split(x.shape, axis)
        kernel = GATHER[x.dtype, result.dtype, cursor.coordinates(max(x.size, out_grad.size))]
        ctx.launch(
            kernel, cursor.blocks_for(ctx, result), cursor.THREADS, x, out_grad, result, x.size,
            length, inner, split(out_grad.shape, axis)[1],
            ctx.verdict(naming(PAST_GRADIENT, x.dtype)),
        )  # fmt: skip
    return result

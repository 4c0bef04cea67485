"""`spread_gradient` on the GPU."""

import math

import opframe
from opframe import Tensor

from ...cursor import COORDINATES, PACK_BYTES, THREADS, blocks_for, coordinates
from ...dtypes import FLOATS, INTEGERS
from ..cuda_routes import check_ids, packed
from ..pools import MAX, MEAN, SUM
from ..routes import Routes, real_dtype
from ..scatter.cuda_table import count_rows

SPREAD = opframe.CudaKernel(
    "spread.cu",
    "spread_gradient",
    FLOATS,
    INTEGERS[:4],
    (SUM, MEAN, MAX),
    (8, 1, 4, 2),
    COORDINATES,
)


def spread_gradient(
    ctx: opframe.CUDAContext,
    routes: Routes,
    out_grad: Tensor,
    values_grad: Tensor,
    pool: int,
    values: Tensor | None = None,
    out: Tensor | None = None,
    alpha: int | float = 1,
    counts: Tensor | None = None,
) -> None:
    if not values_grad.size:
        return check_ids(ctx, routes)
    if pool == MEAN and counts is None:
        counts = count_rows(ctx, routes)
    dtype, tensors = real_dtype(out_grad.dtype), (values, out, out_grad)
    addresses = [tensor.ptr for tensor in (*tensors, values_grad) if tensor]
    pack = math.gcd(math.gcd(PACK_BYTES, *addresses) // dtype.itemsize, routes.width)
    in_packs = packed(routes._replace(width=routes.width // pack), ctx.verdict(routes.bad_id))
    size = values_grad.nbytes // (pack * dtype.itemsize)
    integer = coordinates(max(size, out_grad.nbytes // (pack * dtype.itemsize)))
    # A minimum's gradient is found as a maximum's is.
    kernel = SPREAD[dtype, routes.ids.dtype, min(pool, MAX), pack, integer]
    blocks = blocks_for(ctx, values_grad)
    ctx.launch(kernel, blocks, THREADS, in_packs, *tensors, counts, float(alpha), values_grad, size)

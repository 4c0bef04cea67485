"""`spread_gradient` on the GPU."""

import math

import opframe
from opframe import Tensor

from ...cursor import COORDINATES, PACK_BYTES, THREADS, blocks_for, coordinates
from ...dtypes import FLOATS, INTEGERS
from ...histogram.launch import COUNT64
from ...histogram.sums import count_into
from ..cuda_routes import check_ids, packed, verdict_for
from ..pools import MAX, MEAN, SUM, read_as
from ..routes import Routes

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
    if pool == MEAN and counts is None and routes.slots:
        counts = count_into(ctx, routes.ids, None, COUNT64, ctx.empty(routes.slots, "int64"))
    dtype, tensors = read_as(out_grad.dtype, pool), (values, out, out_grad)
    addresses = [tensor.ptr for tensor in (*tensors, values_grad) if tensor]
    pack = math.gcd(math.gcd(PACK_BYTES, *addresses) // dtype.itemsize, routes.width)
    in_packs = packed(routes._replace(width=routes.width // pack), verdict_for(ctx, routes))
    size = values_grad.nbytes // (pack * dtype.itemsize)
    integer = coordinates(max(size, out_grad.nbytes // (pack * dtype.itemsize)))
    # A minimum's gradient is found as a maximum's is.
    kernel = SPREAD[dtype, routes.ids.dtype, min(pool, MAX), pack, integer]
    blocks = blocks_for(ctx, values_grad)
    ctx.launch(kernel, blocks, THREADS, in_packs, *tensors, counts, float(alpha), values_grad, size)

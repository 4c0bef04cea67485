"""Gather along an axis on the GPU."""

import math

import opframe

from ..cursor import COORDINATES, PACK_BYTES, THREADS, blocks_for, coordinates

TAKE = opframe.CudaKernel("take.cu", "take", (1, 2, 4, 8, 16), COORDINATES, (False, True, True))


def take(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    index: opframe.Tensor | None,
    out: opframe.Tensor,
    length: int,
    rows: int,
    inner: int,
) -> None:
    """Fill `out`, as (outer, rows, inner), from `x`, as (outer, length, inner).

    `index` is int64 and in range. None stands for all zeros, when `length` is 1.
    """
    if out.size:
        row_bytes = inner * x.dtype.itemsize
        unit = math.gcd(PACK_BYTES, row_bytes, x.ptr, out.ptr)
        size = out.nbytes // unit
        kernel = TAKE[unit, coordinates(max(size, x.nbytes // unit)), index is not None]
        sizes = size, length, rows, row_bytes // unit
        ctx.launch(kernel, blocks_for(ctx, out), THREADS, x, index, out, *sizes)

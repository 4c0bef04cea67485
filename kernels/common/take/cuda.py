"""Gather along an axis on the GPU."""

import math

import opframe

TAKE = opframe.CudaKernel("take.cu", "take", (1, 2, 4, 8, 16))
THREADS = 256
PACK_BYTES = 16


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
    row_bytes = inner * x.dtype.itemsize
    unit = math.gcd(PACK_BYTES, row_bytes, x.ptr, out.ptr)
    blocks = ctx.blocks(out.nbytes, THREADS * PACK_BYTES)
    size = out.nbytes // unit
    ctx.launch(TAKE[unit], blocks, THREADS, x, index, out, size, length, rows, row_bytes // unit)

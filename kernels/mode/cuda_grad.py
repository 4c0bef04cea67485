import opframe

from ..common.dtypes import REALS
from .cuda_table import ceil_div
from .meta import BAD_INDEX, split_shape

THREADS = 256
# 16-byte stores a thread makes in its tile.
PACKS = 4
# A tile reads an index for each column, which stays a small share of its work up to this many.
MAX_TILED_COLUMNS = 128
# Positions a thread writes for each index that it reads.
BAND = 16

BY_TILES = opframe.CudaKernel("grad_by_tiles.cu", "by_tiles", REALS, (PACKS,))
BY_COLUMNS = opframe.CudaKernel("grad_by_columns.cu", "by_columns", REALS, (False, True))


def mode_grad(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    indices: opframe.Tensor,
    out_grad: opframe.Tensor,
    axis: int,
    keepdim: bool,
) -> opframe.Tensor:
    x_grad = ctx.output()
    size, dtype = x_grad.size, x_grad.dtype
    if not size:
        return x_grad
    outer, length, inner = split_shape(x_grad.shape, axis)
    width = 16 // dtype.itemsize
    arrays, verdict = (indices, out_grad, x_grad), ctx.verdict(BAD_INDEX)
    if inner <= MAX_TILED_COLUMNS:
        blocks = ceil_div(size + width - 1, THREADS * PACKS * width)
        ctx.launch(BY_TILES[dtype, PACKS], blocks, THREADS, *arrays, size, length, inner, verdict)
    else:
        packed = inner % width == 0 and x_grad.ptr % 16 == 0
        threads = outer * ceil_div(length, BAND) * (inner // width if packed else inner)
        kernel, blocks = BY_COLUMNS[dtype, packed], ceil_div(threads, THREADS)
        ctx.launch(kernel, blocks, THREADS, *arrays, outer, length, inner, BAND, verdict)
    return x_grad

import opframe

from .cuda_table import ceil_div
from .meta import BAD_INDEX, split_shape

THREADS = 256
# 16-byte stores a thread makes in its tile.
PACKS = 4
# A tile reads an index for each column, which stays a small share of its work up to this many.
MAX_TILED_COLUMNS = 128
# Positions a thread writes for each index that it reads.
BAND = 16

# Gradients are only moved, so one kernel serves all dtypes of a width.
BITS = {1: "uint8", 2: "uint16", 4: "uint32", 8: "uint64"}
BY_TILES = opframe.CudaKernel("grad_by_tiles.cu", "by_tiles", tuple(BITS.values()), (PACKS,))
BY_COLUMNS = opframe.CudaKernel(
    "grad_by_columns.cu", "by_columns", tuple(BITS.values()), (False, True)
)


def mode_grad(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    indices: opframe.Tensor,
    out_grad: opframe.Tensor,
    axis: int,
    keepdim: bool,
) -> opframe.Tensor:
    x_grad = ctx.output()
    size, itemsize = x_grad.size, x_grad.dtype.itemsize
    if not size:
        return x_grad
    outer, length, inner = split_shape(x_grad.shape, axis)
    width, bits = 16 // itemsize, BITS[itemsize]
    arrays, verdict = (indices, out_grad, x_grad), ctx.verdict(BAD_INDEX)
    if inner <= MAX_TILED_COLUMNS:
        blocks = ceil_div(size + width - 1, THREADS * PACKS * width)
        ctx.launch(BY_TILES[bits, PACKS], blocks, THREADS, *arrays, size, length, inner, verdict)
    else:
        packed = inner % width == 0 and x_grad.ptr % 16 == 0
        threads = outer * ceil_div(length, BAND) * (inner // width if packed else inner)
        kernel, blocks = BY_COLUMNS[bits, packed], ceil_div(threads, THREADS)
        ctx.launch(kernel, blocks, THREADS, *arrays, outer, length, inner, BAND, verdict)
    return x_grad

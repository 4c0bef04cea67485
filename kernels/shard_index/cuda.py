import opframe
from opframe import CUDAContext, Tensor

from .meta import OUT_OF_RANGE

DTYPES = ("int32", "int64")
# Each thread takes 16 bytes.
THREADS = 256
SHARD_INDEX = opframe.CudaKernel("shard_index.cu", "shard_index", DTYPES)


@opframe.register_kernel("shard_index", backend="cuda", dtypes=DTYPES)
def shard_index(
    ctx: CUDAContext, input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int
) -> Tensor:
    out = ctx.output()
    itemsize = input.dtype.itemsize
    # The attributes may reach past the dtype, but no id does.
    limit = min(index_num, 1 << (8 * itemsize - 1))
    size = -(-index_num // nshards)
    first = min(shard_id * size, limit)
    blocks = -(-input.size * itemsize // (16 * THREADS))
    ctx.launch(
        SHARD_INDEX[input.dtype], blocks, THREADS, input, out, input.size, first,
        min(size, limit - first), limit, ignore_value, index_num, ctx.verdict(OUT_OF_RANGE),
    )  # fmt: skip
    return out

import opframe
from opframe import CUDAContext, Tensor

from ..common.dtypes import INTEGERS
from ..common.ids import ID_LIMITS, naming
from .meta import OUT_OF_RANGE

THREADS = 256
BLOCK_BYTES = 16 * THREADS
SHARD_INDEX = opframe.CudaKernel(
    "shard_index.cu", "shard_index", ("int32", "int8", "uint8"), ("int32", "int8", "int64")
)


@opframe.register_kernel("shard_index", backend="cuda", dtypes=INTEGERS, replay=True)
def shard_index(
    ctx: CUDAContext, input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int
) -> Tensor:
    out = ctx.output()
    size, n, dtype = -(-index_num // nshards), input.size, input.dtype
    # The attributes may reach past the dtype, but no id does.
    limit = min(index_num, ID_LIMITS[dtype])
    first = min(shard_id * size, limit)
    ctx.launch(
        SHARD_INDEX[dtype, out.dtype], -(-out.nbytes // BLOCK_BYTES), THREADS, input, out, n,
        first, min(size, limit - first), limit, ignore_value, index_num,
        ctx.verdict(naming(OUT_OF_RANGE, dtype)),
    )  # fmt: skip
    return out

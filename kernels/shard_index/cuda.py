import opframe
from opframe import CUDAContext, Tensor

from ..common.dtypes import IDS
from .meta import OUT_OF_RANGE

THREADS = 256
BLOCK_BYTES = 16 * THREADS
SHARD_INDEX = opframe.CudaKernel("shard_index.cu", "shard_index", IDS)


@opframe.register_kernel("shard_index", backend="cuda", dtypes=IDS, replay=True)
def shard_index(
    ctx: CUDAContext, input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int
) -> Tensor:
    out = ctx.output()
    size, n, dtype = -(-index_num // nshards), input.size, input.dtype
    ctx.launch(
        SHARD_INDEX[dtype], -(-n * dtype.itemsize // BLOCK_BYTES), THREADS, input, out, n,
        shard_id * size, size, ignore_value, index_num, ctx.verdict(OUT_OF_RANGE),
    )  # fmt: skip
    return out

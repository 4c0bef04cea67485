import opframe
from opframe import CUDAContext, Tensor

from ..common.dtypes import INTEGERS
from ..common.ids import naming
from .meta import OUT_OF_RANGE, shard_of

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
    ctx.launch(
        SHARD_INDEX[input.dtype, out.dtype], -(-out.nbytes // BLOCK_BYTES), THREADS, input, out,
        out.size, *shard_of(input.dtype, index_num, nshards, shard_id), ignore_value, index_num,
        ctx.verdict(naming(OUT_OF_RANGE, input.dtype)),
    )  # fmt: skip
    return out

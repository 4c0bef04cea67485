import math
import struct

import opframe
from opframe import CUDAContext, Tensor, TensorList

from ..common.dtypes import SUMMABLE

# A launch pays for every byte of its parameters, and has 4 KiB of them.
FEW_ADDRESSES, MOST_ADDRESSES = 16, 500
# The capacity that tells the kernel to read the addresses from device memory.
STAGED = 1
THREADS = 128
# Loads in flight per thread, when it reads 16 bytes from each input and when it reads one element.
PACK_BATCH, ELEMENT_BATCH = 4, 16

KINDS = ("float16", "bfloat16", "float32", "float64", "int8", "int64", "bool", "complex128")
ADD_N = opframe.CudaKernel(
    "add_n.cu", "add_n", KINDS, (8, 8, 4, 2, 16, 2, 16, 1), (True, False), [PACK_BATCH],
    (FEW_ADDRESSES, MOST_ADDRESSES, STAGED),
)  # fmt: skip
STAGE = opframe.CudaKernel("add_n.cu", "stage", [MOST_ADDRESSES])


@opframe.register_kernel("add_n", backend="cuda", dtypes=SUMMABLE, replay=True)
def add_n(ctx: CUDAContext, inputs: TensorList) -> Tensor:
    out = ctx.output()
    if not out.size:
        return out
    addresses = inputs.pointers if inputs.alike else [x.ptr for x in inputs if x.size]
    count = len(addresses)

    per_thread = 16 // out.dtype.itemsize
    if out.size < per_thread * THREADS * ctx.device.sm_count:  # Too few packs to fill the GPU.
        per_thread, packed, batch = 1, False, ELEMENT_BATCH
    else:
        packed, batch = math.gcd(16, out.ptr, *addresses) == 16, PACK_BATCH

    if count <= MOST_ADDRESSES:
        capacity = FEW_ADDRESSES if count <= FEW_ADDRESSES else MOST_ADDRESSES
        staged, table = None, struct.pack(f"{count}P", *addresses)
    else:
        capacity, staged, table = STAGED, stage(ctx, addresses), b""
    blocks = -(-out.size // (THREADS * per_thread))
    kernel = ADD_N[out.dtype, per_thread, packed, batch, capacity]
    ctx.launch(kernel, blocks, THREADS, out, out.size, count, staged, table)
    return out


def stage(ctx: CUDAContext, addresses: list[int]) -> Tensor:
    """Put addresses in device memory by launches, which neither block nor stop a graph capture."""
    staged = ctx.empty(len(addresses), "uint64")
    for first in range(0, len(addresses), MOST_ADDRESSES):
        part = addresses[first : first + MOST_ADDRESSES]
        table = struct.pack(f"{len(part)}P", *part)
        ctx.launch(STAGE[MOST_ADDRESSES], 1, len(part), staged.ptr + 8 * first, table)
    return staged

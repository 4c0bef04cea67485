"""How to launch a kernel that uses `generate` of cursor.cuh."""

import opframe

THREADS = 256
PACK_BYTES = 16
COORDINATES = ("uint32", "int64")


def coordinates(largest_size: int) -> str:
    """The narrowest integer that can walk the kernel's largest array."""
    return COORDINATES[largest_size >= 2**31]


def blocks_for(ctx: opframe.CUDAContext, out: opframe.Tensor) -> int:
    return ctx.blocks(out.nbytes, THREADS * PACK_BYTES)

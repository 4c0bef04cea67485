"""`Routes` for CUDA kernels."""

import struct

import opframe

from ..ids import naming
from .routes import Routes

CHECK_IDS = opframe.CudaKernel("check_ids.cu", "check_ids", ("int64", "uint8"))
ROUTES = struct.Struct("PqqqqP")  # struct Routes, in routes.cuh
THREADS = 256


def packed(routes: Routes, verdict: int) -> bytes:
    ids, _, length, slots, width, *_ = routes
    return ROUTES.pack(ids.ptr, length, slots, width, routes.wrap, verdict)


def verdict_for(ctx: opframe.CUDAContext, routes: Routes, early: bool = False) -> int:
    return ctx.verdict(naming(routes.bad_id, routes.ids.dtype), early=early)


def check_ids(ctx: opframe.CUDAContext, routes: Routes) -> None:
    """Report a bad id, in a call that has nothing else to do with the ids."""
    if routes.length:
        arguments = packed(routes, verdict_for(ctx, routes))
        blocks = ctx.blocks(routes.length, THREADS)
        ctx.launch(CHECK_IDS[routes.ids.dtype], blocks, THREADS, arguments)

"""The CUDA kernel of unique_consecutive."""

import numpy as np

import opframe

from ..common.axis import split, with_length
from ..common.take.cuda import take

DTYPES = ["float16", "bfloat16", "float32", "float64", "int32", "int64"]
BITS = {2: "uint16", 4: "uint32", 8: "uint64"}
COMPARE_SLICES = opframe.CudaKernel("compare_slices.cu", "compare_slices", DTYPES)
MARK_RUNS = opframe.CudaKernel(
    "unique_consecutive.cu", "mark_runs", ["uint8", *DTYPES], [True] + [False] * len(DTYPES)
)
WRITE_RUNS = opframe.CudaKernel(
    "unique_consecutive.cu", "write_runs", tuple(BITS.values()), ("int32", "int64")
)

# As in unique_consecutive.cu.
THREADS = 256
WARPS = THREADS // 32
GROUP = 256
SUMMARY_BYTES = 16 * (1 + WARPS)
BLOCKS_PER_SM = 8


@opframe.register_kernel("unique_consecutive", backend="cuda", dtypes=DTYPES)
def unique_consecutive(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    dtype: np.dtype,
) -> tuple[opframe.Tensor, opframe.Tensor | None, opframe.Tensor | None]:
    box = ctx.mailbox("the shape of its output depends on x")
    outer, length, inner = split(x.shape, axis)
    flat = outer == inner == 1
    keys = x if flat else compare_slices(ctx, x, length, inner)

    # Each block sends its count of runs in one word of the mailbox.
    blocks = min(ctx.blocks(length, WARPS * GROUP, BLOCKS_PER_SM), len(box.words))
    span = -(-length // (max(blocks, 1) * WARPS * GROUP)) * GROUP
    mark_bytes = -(-length // GROUP) * GROUP // 8
    scratch = ctx.empty(mark_bytes + blocks * SUMMARY_BYTES, "uint8")
    layout = length, span, scratch.ptr, scratch.ptr + mark_bytes
    ctx.launch(MARK_RUNS[keys.dtype, not flat], blocks, THREADS, keys, *layout, box.ptr)
    index = ctx.output(1) if return_inverse else None
    ctx.synchronize()  # A sync, for the size of the outputs.
    runs = int(box.words[:blocks].sum())

    out = ctx.output(0, with_length(x.shape, axis, runs))
    counts = ctx.output(2, (runs,)) if return_counts else None
    firsts = out if flat else ctx.empty(runs, "int64")
    kernel = WRITE_RUNS[BITS[firsts.dtype.itemsize], dtype]
    ctx.launch(kernel, blocks, THREADS, x if flat else None, *layout, firsts, index, counts)
    if not flat:
        take(ctx, x, firsts, out, length, runs, inner)
    return out, index, counts


def compare_slices(
    ctx: opframe.CUDAContext, x: opframe.Tensor, length: int, inner: int
) -> opframe.Tensor:
    """For each slice along the axis, whether it differs from the one before."""
    differs = ctx.zeros(length, "uint8")
    blocks = ctx.blocks(x.size, THREADS)
    ctx.launch(COMPARE_SLICES[x.dtype], blocks, THREADS, x, x.size, length, inner, differs)
    return differs

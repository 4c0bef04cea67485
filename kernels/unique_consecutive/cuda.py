"""The CUDA kernel of unique_consecutive."""

import numpy as np

import opframe

from ..common.axis import split, with_length
from ..common.dtypes import IDS, REALS
from ..common.take.cuda import take

COMPARE_SLICES = opframe.CudaKernel("compare_slices.cu", "compare_slices", REALS)
WRITE_RUNS = opframe.CudaKernel(
    "unique_consecutive.cu",
    "write_runs",
    ["uint8", *REALS],
    [True] + [False] * len(REALS),
    IDS,
)
INT64 = np.dtype(np.int64)

# As in unique_consecutive.cu.
THREADS = 512
WIDE_TILE, NARROW_TILE = 8192, 16384
POST_BYTES, TICKET_BYTES = 32, 8
# The outputs are written before their size is known, into room for the worst case but no more than
# this. If they do not fit, a second pass fills outputs of the right size.
MAX_ROOM_BYTES = 1 << 30
# A pass over this many elements takes longer than the host does to allocate and copy a few.
MIN_WAITED_FOR, FEW_RUNS = 1 << 22, 4096


@opframe.register_kernel("unique_consecutive", backend="cuda", dtypes=REALS)
def unique_consecutive(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    dtype: np.dtype,
) -> tuple[opframe.Tensor, opframe.Tensor | None, opframe.Tensor | None]:
    box = ctx.mailbox("the shape of its output depends on x")
    _, length, inner = split(x.shape, axis)
    index = ctx.output(1) if return_inverse else None
    if not length:
        empty = ctx.output(0, with_length(x.shape, axis, 0))
        return empty, index, ctx.output(2, (0,)) if return_counts else None
    # Of slices, the pass finds the positions, and a gather then fetches them.
    flat = axis is None or x.ndim == 1
    keys, first_dtype = (x, x.dtype) if flat else (compare_slices(ctx, x, length, inner), INT64)
    kernel = WRITE_RUNS[keys.dtype, not flat, dtype]
    tiles = -(-length // (WIDE_TILE if keys.dtype.itemsize == 8 else NARROW_TILE))

    itemsize = first_dtype.itemsize
    room = min(length, MAX_ROOM_BYTES // (itemsize + return_counts * dtype.itemsize))
    while True:
        # The blocks post their sums past the end of `firsts`, which saves an allocation.
        firsts = ctx.empty(room + (POST_BYTES * tiles + TICKET_BYTES + 8) // itemsize, first_dtype)
        posts = (firsts.ptr + room * itemsize + 7) & -8
        counts = ctx.empty(room, dtype) if return_counts else None
        ctx.launch(
            kernel, tiles, THREADS, keys, length, posts, box.key, room, firsts, index, counts,
            box.ptr,
        )  # fmt: skip
        # While the host would only wait, it copies out the start, in case there are few runs.
        few = ctx.trim(firsts, FEW_RUNS) if flat and room >= MIN_WAITED_FOR else None
        runs = ctx.receive(box)  # A sync, for the size of the outputs.
        if runs <= room:
            break
        room = runs
        del firsts, counts, few

    if flat:
        out = ctx.trim(firsts if few is None or runs > FEW_RUNS else few, runs)
    else:
        out = ctx.output(0, with_length(x.shape, axis, runs))
        take(ctx, x, firsts, out, length, runs, inner)
    return out, index, None if counts is None else ctx.trim(counts, runs)


def compare_slices(
    ctx: opframe.CUDAContext, x: opframe.Tensor, length: int, inner: int
) -> opframe.Tensor:
    """For each slice along the axis, whether it differs from the one before."""
    differs = ctx.zeros(length, "uint8")
    blocks = ctx.blocks(x.size, THREADS, per_sm=4)
    ctx.launch(COMPARE_SLICES[x.dtype], blocks, THREADS, x, x.size, length, inner, differs)
    return differs

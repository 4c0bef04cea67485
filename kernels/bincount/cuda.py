from typing import Any

import opframe
from opframe import CUDAContext, Tensor

from ..common.dtypes import FLOATS, IDS
from ..common.histogram import launch
from ..common.histogram.launch import COUNT64, EXACT, FLOAT, count, finish, new_table
from .meta import NEGATIVE, PAST_LENGTH, dtype_for, too_many_bins

FIND_RANGE = opframe.CudaKernel("scale.cu", "find_range", FLOATS)
FIND_BIN_TOPS = opframe.CudaKernel("scale.cu", "find_bin_tops", IDS, FLOATS)

# The first guess at the bins of a small input: few enough for one block to write in no time.
FEW_BINS = 3000
# Counting this many elements takes longer than the host does to allocate and launch.
MIN_WAITED_FOR = 1 << 22


@opframe.register_kernel("bincount", backend="cuda", dtypes=IDS, replay=True)
def bincount(
    ctx: CUDAContext,
    x: Tensor,
    weights: Tensor | None,
    minlength: int,
    length: int | None,
    deterministic: bool,
) -> Tensor:
    if weights is None:
        how = COUNT64
    else:  # Integers are always summed exactly, so only floats have two ways.
        how = EXACT if deterministic or weights.dtype.kind == "i" else FLOAT
    if length is not None:
        return count_into(ctx, x, weights, how, ctx.output(), ctx.verdict(PAST_LENGTH))

    out = count_unbounded(ctx, x, weights, how, minlength)
    return out or count_unbounded(ctx, x, weights, EXACT, minlength)


def count_unbounded(
    ctx: CUDAContext, x: Tensor, weights: Tensor | None, how: int, minlength: int
) -> Any:
    """Count into a table of a guessed size while finding the largest value; again if that is past.

    Gives None, having counted nothing, if a sample shows that EXACT would be quicker than FLOAT.
    """
    mailbox = ctx.mailbox("give length= to fix the size of the result")
    n, room = x.size, launch.window_bins(ctx, how)
    sampled = n > launch.MAX_SMALL_SHARE
    bins = room if sampled else min(max(FEW_BINS, minlength), room)
    largest, exponents = -1, None
    try:
        while n:
            exponents = find_exponents(ctx, x, weights, how, bins, exponents)
            table, few = new_table(ctx, how, bins), None
            count(ctx, x, weights, exponents, how, table, bins, mailbox, None, sampled)
            if sampled and n >= MIN_WAITED_FOR:  # The host would only wait, so it gets ahead.
                few = ctx.empty(FEW_BINS, dtype_for(weights))
                finish(ctx, few, how, table, bins, n, exponents)
            largest = ctx.receive(mailbox)  # A sync: the size of the result depends on the data.
            if largest == launch.CROWDED and how == FLOAT:
                return None
            if largest < 0:
                ctx.report(NEGATIVE, largest)
                return ctx.output(shape=(minlength,), zero=True)
            if largest < bins:
                size = minlength if minlength > largest else largest + 1
                if few is not None and size <= FEW_BINS:
                    return ctx.trim(few, size)
                if how == COUNT64 and size <= bins:
                    return ctx.trim(table, size)
                out = ctx.output(0, (size,))
                finish(ctx, out, how, table, bins, n, exponents)
                return out
            if not sampled:
                break
            # `largest` may be only a sample's, so leave room above it. A table with more bins than
            # x has elements would cost more than a pass that only finds the largest.
            bins, sampled = (largest + largest // 16 + 1 if largest < n else 0), False
        return count_into(ctx, x, weights, how, ctx.output(0, (max(largest + 1, minlength),)))
    except MemoryError as error:
        if max(largest + 1, minlength) <= room:  # The memory is full, through no fault of the bins.
            raise
        raise too_many_bins(largest, minlength, error) from None


def count_into(
    ctx: CUDAContext,
    x: Tensor,
    weights: Tensor | None,
    how: int,
    out: Tensor,
    verdict: int | None = None,
) -> Tensor:
    """Count into an output whose size is known."""
    bins = out.size
    if not x.size:
        ctx.zero(out)
    elif how == COUNT64 or (how == FLOAT and out.dtype.itemsize == 8):
        count(ctx, x, weights, None, how, out, bins, None, verdict)
    else:
        exponents, table = find_exponents(ctx, x, weights, how, bins), new_table(ctx, how, bins)
        count(ctx, x, weights, exponents, how, table, bins, None, verdict)
        finish(ctx, out, how, table, bins, x.size, exponents)
    return out


def find_exponents(
    ctx: CUDAContext,
    x: Tensor,
    weights: Tensor | None,
    how: int,
    bins: int,
    earlier: Tensor | None = None,
) -> Tensor | None:
    """What exact sums of floats need to know. An `earlier` result saves a pass over the weights."""
    if weights is None or how != EXACT or weights.dtype.kind == "i":
        return None
    exponents = ctx.zeros(2 + bins, "uint32")
    blocks = ctx.blocks(x.size, 4096, per_sm=4)
    if earlier is None:
        ctx.launch(FIND_RANGE[weights.dtype], blocks, 512, weights, x.size, exponents)
    kernel = FIND_BIN_TOPS[x.dtype, weights.dtype]
    ctx.launch(kernel, blocks, 512, x, weights, x.size, earlier or exponents, exponents, bins)
    return exponents

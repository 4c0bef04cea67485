from typing import Any

import opframe
from opframe import CUDAContext, Tensor

from ..common.axis import split, with_length
from ..common.dtypes import COUNTABLE, FLOATS
from ..common.histogram import launch
from ..common.histogram.launch import COUNT64, EXACT, FLOAT, count, finish, new_table
from ..common.histogram.rows import count_rows
from ..common.histogram.sums import count_into, find_exponents
from ..common.ids import naming
from .cuda_grad import bincount_grad
from .meta import NEGATIVE, PAST_LENGTH, dtype_for, too_many_bins

GATHER = opframe.CudaKernel("outliers.cu", "gather_outliers", launch.IDS, launch.WEIGHTS)

# The first guess at the bins of a small input: few enough for one block to write in no time.
FEW_BINS = 3000
# Counting this many elements takes longer than the host does to allocate and launch.
MIN_WAITED_FOR = 1 << 22
# Ids past a guessed table take turns at one counter to be listed. With more than this many, or
# than one in so many elements, a second pass is as quick.
MAX_OUTLIERS, ELEMENTS_PER_OUTLIER = 1 << 16, 64
# The word of the mailbox that says how many were listed: `Answer` in largest.cuh.
LISTED = 2
ADVICE = "give length= to fix the size of the result"


@opframe.register_kernel("bincount", backend="cuda", dtypes=COUNTABLE, replay=True)
def bincount(
    ctx: CUDAContext,
    x: Tensor,
    weights: Tensor | None,
    minlength: int,
    length: int | None,
    deterministic: bool,
    axis: int | None,
) -> Tensor:
    if weights is None:
        how = COUNT64
    else:  # Integers are always summed exactly, so only floats have two ways.
        how = EXACT if deterministic or weights.dtype.kind in "biu" else FLOAT
    if length is not None:
        message = naming(PAST_LENGTH, x.dtype)
        if len(x.shape) == 1:
            return count_into(ctx, x, weights, how, ctx.output(), ctx.verdict(message))
        return count_rows(ctx, x, weights, how, split(x.shape, axis), ctx.output(), message)
    if len(x.shape) == 1:
        return count_unbounded(ctx, x, weights, how, minlength)
    largest = find_largest(ctx, x)
    try:
        out = ctx.output(0, with_length(x.shape, axis, max(largest + 1, minlength)))
    except MemoryError as error:
        raise too_many_bins(largest, minlength, error) from None
    return count_rows(ctx, x, weights, how, split(x.shape, axis), out)


opframe.register_kernel("bincount_grad", backend="cuda", dtypes=FLOATS, replay=True)(bincount_grad)


def find_largest(ctx: CUDAContext, x: Tensor) -> int:
    """By a count in no bins. -1 if there is no value, or a negative one, which is reported."""
    mailbox = ctx.mailbox(ADVICE)
    if not x.size:
        return -1
    summary = new_table(ctx, COUNT64, 0)
    reply = launch.REPLY.pack(summary.ptr, mailbox.ptr, mailbox.key, 0)
    count(ctx, x, None, None, COUNT64, summary, 0, reply)
    return receive_largest(ctx, mailbox, x)


def receive_largest(ctx: CUDAContext, mailbox: Any, x: Tensor) -> int:
    """-1 for a negative value, which is reported."""
    largest = ctx.receive(mailbox)  # A sync: the size of the result depends on the data.
    if largest >= 0 or x.dtype.kind == "u":
        return largest % 2**64
    ctx.report(NEGATIVE, largest)
    return -1


def count_unbounded(
    ctx: CUDAContext, x: Tensor, weights: Tensor | None, how: int, minlength: int
) -> Tensor:
    """Count into a table of a guessed size while finding the largest value.

    A few values past the table are counted afterwards, and more mean counting again.
    """
    mailbox = ctx.mailbox(ADVICE)
    n, room = x.size, launch.window_bins(ctx, how)
    sampled = n > launch.MAX_SMALL_SHARE
    bins = room if sampled else min(max(FEW_BINS, minlength), room)
    if x.dtype.itemsize == 1:
        bins = 256
    largest, exponents = -1, None
    try:
        while n:
            if how == EXACT:
                exponents = find_exponents(ctx, x, weights, how, bins, exponents)
            # Floats that are summed apart could get another unit, and so other bits.
            lists = n > launch.MAX_SMALL_SHARE and bins > 256 and exponents is None
            list_size = min(n // ELEMENTS_PER_OUTLIER, MAX_OUTLIERS) if lists else 0
            table, few = new_table(ctx, how, bins, list_size), None
            summary = table.ptr + bins * launch.TOTAL_BYTES[how]
            reply = launch.REPLY.pack(summary, mailbox.ptr, mailbox.key, list_size)
            count(ctx, x, weights, exponents, how, table, bins, reply, None, sampled)
            # The host would only wait, so it gets ahead, unless the table can be the result.
            if sampled and n >= MIN_WAITED_FOR and (how != COUNT64 or bins > FEW_BINS):
                few = ctx.empty(FEW_BINS, dtype_for(weights))
                finish(ctx, few, how, table, bins, n, exponents)
            largest = receive_largest(ctx, mailbox, x)
            if largest < 0:
                return ctx.output(shape=(minlength,), zero=True)
            size = minlength if minlength > largest else largest + 1
            if largest < bins:
                if few is not None and size <= FEW_BINS:
                    return ctx.trim(few, size)
                if how == COUNT64 and size <= bins:
                    return ctx.trim(table, size)
                out = ctx.output(0, (size,))
                finish(ctx, out, how, table, bins, n, exponents)
                return out
            if listed := mailbox.words[LISTED]:
                out = ctx.output(0, (size,))
                count_into(ctx, *gather_outliers(ctx, x, weights, summary, listed), how, out)
                finish(ctx, out, how, table, bins, n, size=bins)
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


def gather_outliers(
    ctx: CUDAContext, x: Tensor, weights: Tensor | None, summary: int, listed: int
) -> tuple[Tensor, Tensor | None]:
    """The ids and the weights at the positions that the summary lists."""
    ids = ctx.empty(listed, x.dtype)
    moved = None if weights is None else ctx.empty(listed, weights.dtype)
    kernel = GATHER[x.dtype, launch.BYTE if weights is None else weights.dtype]
    ctx.launch(kernel, ctx.blocks(listed, 256), 256, x, weights, summary, listed, ids, moved)
    return ids, moved

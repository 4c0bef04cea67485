import opframe
from opframe import CUDAContext, Tensor

from ..common.histogram import launch
from ..common.histogram.launch import IDS, Histogram
from .meta import INT64, NEGATIVE, PAST_LENGTH, too_many_bins

FLOATS = ("float16", "bfloat16", "float32", "float64")
SAMPLE = opframe.CudaKernel("sample.cu", "sample_largest", IDS)
FIND_RANGE = opframe.CudaKernel("scale.cu", "find_range", FLOATS)
FIND_BIN_TOPS = opframe.CudaKernel("scale.cu", "find_bin_tops", IDS, FLOATS)

# From this many bytes, a second pass over x costs more than the sync that reads a sample.
MIN_SAMPLED_BYTES = 1 << 24
SAMPLE_BLOCKS, SAMPLE_THREADS = 16, 256
# With no sample, the bins that the first pass has room for: few enough to cost no time.
BLIND_BINS = 4096
# With a sample, the table has at least this many, for rare large values that the sample missed.
SPARE_BINS = 1 << 17


@opframe.register_kernel("bincount", backend="cuda", dtypes=IDS)
def bincount(
    ctx: CUDAContext,
    x: Tensor,
    weights: Tensor | None,
    minlength: int,
    length: int | None,
    deterministic: bool,
) -> Tensor:
    if length is None:
        return count_unknown_bins(ctx, x, weights, minlength, deterministic)
    if not x.size:
        return ctx.output(zero=True)
    return histogram(ctx, x, weights, length, deterministic).into_output(ctx.verdict(PAST_LENGTH))


def count_unknown_bins(
    ctx: CUDAContext, x: Tensor, weights: Tensor | None, minlength: int, deterministic: bool
) -> Tensor:
    """Count into a table of a guessed size while finding the largest value; again if it is past."""
    mailbox = ctx.mailbox("give length= to fix the size of the result")

    def read_largest(blocks: int) -> int:
        """The largest value that the blocks saw, or else a negative one."""
        ctx.synchronize()  # A sync: the size of the result depends on the data.
        found = mailbox.words[:blocks].tolist()
        return min(found) if min(found) < 0 else max(found)

    largest = 0
    try:
        if not x.size:
            return ctx.output(shape=(minlength,), zero=True)
        likely = bins = max(BLIND_BINS, min(minlength, x.size))
        if x.nbytes >= MIN_SAMPLED_BYTES:
            ctx.launch(SAMPLE[x.dtype], SAMPLE_BLOCKS, SAMPLE_THREADS, x, x.size, mailbox.ptr)
            largest = read_largest(SAMPLE_BLOCKS)
            likely = max(largest + largest // 64 + 1, 1)
            bins = max(likely + likely // 4, SPARE_BINS, min(minlength, x.size))
        while largest >= 0:
            counted = histogram(ctx, x, weights, bins, deterministic)
            largest = read_largest(counted.count(mailbox.ptr, None, likely))
            if 0 <= largest < bins:
                out = ctx.output(shape=(max(largest + 1, minlength),))
                counted.finish(out)
                return out
            likely = bins = largest + 1
    except MemoryError as error:
        raise too_many_bins(largest, minlength, error) from None
    ctx.report(NEGATIVE, largest)
    return ctx.output(shape=(minlength,), zero=True)


def histogram(
    ctx: CUDAContext, x: Tensor, weights: Tensor | None, bins: int, deterministic: bool
) -> Histogram:
    """Choose how to sum. Integers are always exact, so only floats have a deterministic way."""
    if weights is None:
        return Histogram(ctx, x, bins, launch.counts_like(ctx, INT64, x.size, bins))
    if weights.dtype.kind == "i":
        return Histogram(ctx, x, bins, launch.EXACT, weights)
    if not deterministic:
        return Histogram(ctx, x, bins, launch.FLOAT, weights)
    exponents = ctx.zeros(2 + bins, "uint32")
    blocks = ctx.blocks(x.size, 4096, per_sm=4)
    ctx.launch(FIND_RANGE[weights.dtype], blocks, 512, weights, x.size, exponents)
    ctx.launch(
        FIND_BIN_TOPS[x.dtype, weights.dtype], blocks, 512, x, weights, x.size, exponents, bins
    )
    return Histogram(ctx, x, bins, launch.EXACT, weights, exponents)

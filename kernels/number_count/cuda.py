import opframe
from opframe import CUDAContext, Tensor

from ..common.histogram.launch import IDS, Histogram, counts_like
from .meta import OVERFLOW


@opframe.register_kernel("number_count", backend="cuda", dtypes=IDS)
def number_count(ctx: CUDAContext, numbers: Tensor, upper_range: int) -> Tensor:
    n = numbers.size
    if not n or not upper_range:
        return ctx.output(zero=True)
    may_overflow = n >= 2**31 and numbers.dtype.itemsize == 4
    histogram = Histogram(
        ctx, numbers, upper_range, counts_like(ctx, numbers.dtype, n, upper_range)
    )
    return histogram.into_output(
        overflow=ctx.verdict(OVERFLOW, wait=False) if may_overflow else None
    )

import opframe
from opframe import CUDAContext, Tensor

from ..common.dtypes import COUNTABLE
from ..common.histogram.launch import COUNT32, COUNT64, count, finish, new_table
from .meta import OVERFLOW

SCRATCH_BYTES = 60 << 20


@opframe.register_kernel("number_count", backend="cuda", dtypes=COUNTABLE, replay=True)
def number_count(ctx: CUDAContext, numbers: Tensor, upper_range: int) -> Tensor:
    out, n = ctx.output(), numbers.size
    if not n or not upper_range:
        ctx.zero(out)
    elif out.dtype.itemsize == 8:
        count(ctx, numbers, None, None, COUNT64, out, upper_range, scratch_bytes=SCRATCH_BYTES)
    elif n < 2**31:
        count(ctx, numbers, None, None, COUNT32, out, upper_range, scratch_bytes=SCRATCH_BYTES)
    else:  # A count may not fit int32.
        table = new_table(ctx, COUNT64, upper_range)
        count(ctx, numbers, None, None, COUNT64, table, upper_range, scratch_bytes=SCRATCH_BYTES)
        overflow = ctx.verdict(OVERFLOW, wait=False)
        finish(ctx, out, COUNT64, table, upper_range, n, overflow=overflow)
    return out

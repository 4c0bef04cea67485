import numpy as np

import opframe

from ..common.counting import add_counts
from .meta import OVERFLOW

MAX_INT32 = 2**31 - 1


@opframe.register_kernel("number_count", backend="cpu", dtypes=["int32", "int64"])
def number_count(
    ctx: opframe.CPUContext, numbers: opframe.Tensor, upper_range: int
) -> opframe.Tensor:
    out, values = ctx.output(zero=True), numbers.data.ravel()
    if numbers.size <= MAX_INT32 or out.dtype == np.int64:
        add_counts(ctx, values, out.data)
    elif upper_range:
        wide = ctx.zeros(upper_range, np.int64).data
        add_counts(ctx, values, wide)
        np.minimum(wide, MAX_INT32, out=out.data)
        if wide.max() > MAX_INT32:
            ctx.report(OVERFLOW, wide.argmax())
    return out

import numpy as np

import opframe

from ..common.counting import add_counts
from ..common.dtypes import COUNTABLE, INT32_MAX
from .meta import OVERFLOW


@opframe.register_kernel("number_count", backend="cpu", dtypes=COUNTABLE)
def number_count(
    ctx: opframe.CPUContext, numbers: opframe.Tensor, upper_range: int
) -> opframe.Tensor:
    out, values = ctx.output(zero=True), numbers.data.ravel()
    if numbers.size <= INT32_MAX or out.dtype == np.int64:
        add_counts(ctx, values, out.data)
    elif upper_range:
        wide = ctx.zeros(upper_range, np.int64).data
        add_counts(ctx, values, wide)
        np.minimum(wide, INT32_MAX, out=out.data)
        if wide.max() > INT32_MAX:
            ctx.report(OVERFLOW, wide.argmax())
    return out

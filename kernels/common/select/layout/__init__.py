"""What is done for rows that cannot be read where they lie, because they are scattered or empty.

transpose(ctx, x, order, out)   fills `out` with `x.transpose(order)`. Neither is empty.
fill_with_nan(ctx, out)         for a float32 or float64 `out`.
"""

import opframe

transpose = opframe.per_backend(__package__, "transpose")
fill_with_nan = opframe.per_backend(__package__, "fill_with_nan")

"""Sending gradients back to the positions that were selected, in an `x_grad` of zeros.

`x_grad` is read as `rows`, and no size is 0. A position outside its row is an error in the data,
for which a GPU is not waited for, and its gradient is dropped.

put(ctx, out_grad, indices, rows, x_grad)
    `out_grad` and `indices` are (outer, k, inner), and the indices of one row are distinct.

part_ties(ctx, x, rows, sources)
    Where a result lies between two equal values, moves `sources.upper` from the first position
    that holds that value to the last. The mean of a pair then gives each its half.

share_out(ctx, out_grad, sources, x, rows, x_grad)
    `out_grad` and the arrays of `sources` are (results, outer, inner). The shares that reach one
    position are summed in float64, in the order of the results, and rounded once. If `x` is given,
    a position at which it holds NaN gets nothing.
"""

from typing import NamedTuple

import opframe

from ..axes import rows_of


class Sources(NamedTuple):
    """The positions of the two values that each result lies between."""

    lower: opframe.Tensor
    # Without it, or where it equals `lower`, that position gets the whole gradient.
    upper: opframe.Tensor | None = None
    # The upper position's share. Without it, that is a half.
    fractions: opframe.Tensor | None = None


put = opframe.per_backend(__package__, "put")
part_ties = opframe.per_backend(__package__, "part_ties")
share_out = opframe.per_backend(__package__, "share_out")


def at_indices(
    ctx: opframe.DeviceContext, out_grad: opframe.Tensor, indices: opframe.Tensor, axis: int
) -> opframe.Tensor:
    """The op's output: zeros, with `out_grad` at `indices` along `axis`."""
    x_grad = ctx.output(zero=True)
    if out_grad.size:
        put(ctx, out_grad, indices, rows_of(x_grad.shape, axis)[0], x_grad)
    return x_grad

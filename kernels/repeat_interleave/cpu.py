"""The CPU's step of repeat_interleave_grad."""

import opframe

from ..common.segments.cpu import reduce_segments
from ..common.segments.pools import SUM


def add_copies(
    ctx: opframe.CPUContext,
    out_grad: opframe.Tensor,
    x_grad: opframe.Tensor,
    shape: tuple[int, int, int],
) -> None:
    """Sum `out_grad`, which has this shape and is not empty, along its middle axis."""
    reduce_segments(ctx, out_grad, None, x_grad, shape, 1, SUM)

"""The kernel of unique, around `distinct` of cpu.py or cuda.py, which groups equal elements."""

import numpy as np

import opframe

from ..common.axis import split, with_length
from ..common.dtypes import ORDERED
from ..common.take import take
from .groups import Wanted
from .slices import distinct, distinct_slices

by_appearance = opframe.per_backend(__package__, "by_appearance")
widened = opframe.per_backend(__package__, "widened")

INT64 = np.dtype(np.int64)


@opframe.register_kernel("unique", backend=["cpu", "cuda"], dtypes=ORDERED)
def unique(
    ctx: opframe.DeviceContext,
    x: opframe.Tensor,
    return_index: bool,
    return_inverse: bool,
    return_counts: bool,
    axis: int | None,
    dtype: np.dtype,
    sorted: bool,
) -> tuple[opframe.Tensor | None, ...]:
    flat = axis is None or x.ndim == 1
    _, length, inner = split(x.shape, axis)
    if not length:
        asked = return_index, return_inverse, return_counts
        out = ctx.output(0, with_length(x.shape, axis, 0))
        return out, *(ctx.empty(0, dtype) if is_asked else None for is_asked in asked)

    # Slices, and values in order of appearance, are fetched from their first positions.
    fetched = not (flat and sorted)
    index_type = dtype if length < 2**31 else INT64
    wanted = Wanted(not fetched, return_index or fetched, return_inverse, return_counts, index_type)
    groups = distinct(ctx, x, wanted) if flat else distinct_slices(ctx, x, length, inner, wanted)
    if not return_inverse and groups.inverse is not None:
        groups = groups._replace(inverse=None)
    if not sorted:
        groups = by_appearance(ctx, groups, length)
    size, values, firsts, inverse, counts = groups
    if fetched:
        values = ctx.output(0, with_length(x.shape, axis, size))
        positions = firsts if index_type == INT64 else widened(ctx, firsts)
        take(ctx, x, positions, values, length, size, inner)
    return values, firsts if return_index else None, inverse, counts

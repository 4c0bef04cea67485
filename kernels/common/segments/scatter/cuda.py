"""`reduce_by_id` on the GPU, by one of two algorithms. Neither syncs, except for the verdict."""

from typing import Any

from opframe import CUDAContext, Tensor

from ...take.cuda import take
from ..cuda_routes import check_ids
from ..pools import factor
from ..routes import Routes, real_dtype
from .cuda_gather import reduce_by_sorting
from .cuda_table import fits_table, reduce_in_table, table_bytes

# Up to this many ids are sorted in one launch.
MAX_QUICKLY_SORTED = 4096
# An atomic for each of this many columns, in all the slabs, costs what sorting their id does.
MAX_TABLE_COLUMNS = 8
# Up to this many elements launches cost the most. The table takes fewer, so it gets wider rows too.
MAX_FEW_ELEMENTS, MAX_FEW_COLUMNS = 1 << 21, 512
# A table takes up to this much, or else this many times the input.
TABLE_BYTES, TABLE_BYTES_PER_INPUT = 16 << 20, 3


def reduce_by_id(
    ctx: CUDAContext,
    routes: Routes,
    values: Tensor,
    out: Tensor,
    pool: int,
    base: Tensor | None = None,
    alpha: int | float = 1,
) -> None:
    if values.size and out.size:
        scale = factor(alpha, values.dtype).item()
        reduce = reduce_in_table if suits_table(routes, values, pool, scale) else reduce_by_sorting
        return reduce(ctx, routes, values, out, pool, base, scale)
    check_ids(ctx, routes)
    if base is None:
        ctx.zero(out)
    elif base is not out:
        take(ctx, base, None, out, 1, 1, out.size)


def suits_table(routes: Routes, values: Tensor, pool: int, alpha: Any) -> bool:
    columns, dtype = routes.outer * routes.width, real_dtype(values.dtype)
    widest = MAX_FEW_COLUMNS if columns * routes.length <= MAX_FEW_ELEMENTS else MAX_TABLE_COLUMNS
    if routes.length <= MAX_QUICKLY_SORTED or columns > widest:
        return False
    room = max(TABLE_BYTES, TABLE_BYTES_PER_INPUT * (values.nbytes + routes.ids.nbytes))
    small = table_bytes(columns * routes.slots, dtype, pool) <= room
    return small and fits_table(routes, dtype, pool, alpha)

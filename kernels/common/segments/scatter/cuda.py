"""`reduce_by_id` on the GPU, by one of three algorithms. None syncs, except for the verdict."""

from opframe import CUDAContext, Tensor

from ..cuda_routes import check_ids
from ..pools import factor, read_as
from ..routes import Routes
from .cuda_block import reduce_in_blocks, share_out
from .cuda_gather import reduce_by_sorting, start_from
from .cuda_table import MAX_CELLS, reduce_in_table, table_bytes
from .terms import has_terms, shared_cell_bytes

# Up to this many ids are sorted in one launch.
MAX_QUICKLY_SORTED = 4096
# An atomic for each of this many columns, in all the slabs, costs what sorting their id does.
MAX_TABLE_COLUMNS = 12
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
    if not values.size or not out.size:
        check_ids(ctx, routes)
        return start_from(ctx, base, out)
    dtype = read_as(values.dtype, pool)
    scale = factor(alpha, dtype).item()
    call = values, out, pool, base, scale
    if has_terms(dtype, pool, routes.length, scale):
        room = ctx.device.shared_memory // shared_cell_bytes(dtype, pool)
        if share := share_out(routes.outer, routes.length, routes.slots, routes.width, room):
            return reduce_in_blocks(ctx, routes, share, *call)
        if suits_table(routes, values, pool):
            return reduce_in_table(ctx, routes, *call)
    reduce_by_sorting(ctx, routes, *call)


def suits_table(routes: Routes, values: Tensor, pool: int) -> bool:
    ids, outer, length, slots, width, *_ = routes
    columns, cells = outer * width, outer * slots * width
    widest = MAX_FEW_COLUMNS if columns * length <= MAX_FEW_ELEMENTS else MAX_TABLE_COLUMNS
    if length <= MAX_QUICKLY_SORTED or columns > widest or cells > MAX_CELLS:
        return False
    room = max(TABLE_BYTES, TABLE_BYTES_PER_INPUT * (values.nbytes + ids.nbytes))
    return table_bytes(cells, read_as(values.dtype, pool), pool) <= room

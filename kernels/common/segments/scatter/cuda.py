"""`reduce_by_id` on the GPU, by one of four algorithms. None syncs, except for the verdict."""

import numpy as np

from opframe import CUDAContext, Tensor

from ..cuda_routes import check_ids
from ..pools import factor, read_as
from ..routes import Routes
from .cuda_block import reduce_in_blocks, share_out
from .cuda_buckets import Layout, lay_out, reduce_in_buckets, values_per_item
from .cuda_gather import SECTOR_BYTES, reduce_by_sorting, start_from
from .cuda_table import fits_shared, reduce_in_table
from .terms import has_terms, shared_cell_bytes

# Up to this many ids are sorted in one launch.
MAX_QUICKLY_SORTED = 4096
# Sorting an id costs what so many of its values do, in all the slabs: in a table, and in buckets as
# items or as 8-byte values.
MAX_TABLE_COLUMNS, MAX_BUCKET_ITEMS, MAX_BUCKET_DOUBLES = 12, 7, 5
# Up to this many elements launches cost the most. A sort takes more, so it gets only wider rows.
MAX_FEW_ELEMENTS, MAX_FEW_COLUMNS = 1 << 21, 512
# Every block of a table has room for this many.
FEW_SLOTS = 1024
# This many cells cost buckets less than a sort's launches.
FREE_CELLS = 1 << 21
# Their scratch takes up to this much, or else this many times the input.
SCRATCH_BYTES, SCRATCH_PER_INPUT = 64 << 20, 4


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
        if routes.length > MAX_QUICKLY_SORTED:
            if suits_table(routes) and fits_shared(ctx, routes, dtype, pool):
                return reduce_in_table(ctx, routes, *call)
            if layout := layout_of_buckets(ctx, routes, values, dtype, pool):
                return reduce_in_buckets(ctx, routes, layout, *call)
    reduce_by_sorting(ctx, routes, *call)


def has_few_columns(routes: Routes, most: int) -> bool:
    columns = routes.outer * routes.width
    few = columns * routes.length <= MAX_FEW_ELEMENTS
    return columns <= (MAX_FEW_COLUMNS if few else most)


def suits_table(routes: Routes) -> bool:
    """Along the last axis a few slots do too: a bucket's atomics on them would take turns."""
    few_slots = routes.width == 1 and routes.slots <= FEW_SLOTS and routes.outer <= MAX_FEW_COLUMNS
    return few_slots or has_few_columns(routes, MAX_TABLE_COLUMNS)


def layout_of_buckets(
    ctx: CUDAContext, routes: Routes, values: Tensor, dtype: np.dtype, pool: int
) -> Layout | None:
    """None if a sort is quicker, or buckets would take too much memory."""
    ids, outer, length, slots, width, *_ = routes
    per_item = values_per_item(width, dtype, pool, values.ptr)
    most = MAX_BUCKET_DOUBLES if dtype.itemsize == 8 else MAX_BUCKET_ITEMS * per_item
    # Single values are slow to fetch in sorted order, however many slabs share the sort.
    if width > 1 and not has_few_columns(routes, most):
        return None
    # Buckets visit every cell. Past the first few, that pays only for rows that are slow to fetch.
    is_narrow = width * dtype.itemsize < SECTOR_BYTES
    paid_for = 3 * length + outer * length * width // 4 if is_narrow else 0
    if outer * slots * width > max(FREE_CELLS, paid_for):
        return None
    shape = outer, length, width // per_item, per_item
    layout = lay_out(shape, slots, dtype, pool, ctx.device.sm_count, ctx.device.shared_memory)
    room = max(SCRATCH_BYTES, SCRATCH_PER_INPUT * (values.nbytes + ids.nbytes))
    return layout if layout and layout.scratch_bytes <= room else None

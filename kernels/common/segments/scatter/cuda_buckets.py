"""`reduce_by_id` for narrow rows and many cells. buckets.cuh has the idea."""

import functools
import itertools
import struct
from typing import Any, NamedTuple

import numpy as np

import opframe
from opframe import CUDAContext, Tensor

from ...dtypes import INTEGERS
from ...layout import divisor
from ..cuda_routes import packed, verdict_for
from ..pools import MAX, MEAN, MIN, SUM, read_as
from ..routes import Routes
from .cuda_table import INT64, TABLE
from .terms import SOME_DTYPES, SOME_POOLS, is_scaled, shared_cell_bytes, words_of

FEW_ITEMS, MANY_ITEMS = 8, 16
VARIANTS = SOME_DTYPES, SOME_POOLS, (2, 2, 1, 1, 1, 1)
DEAL = opframe.CudaKernel(
    "buckets_deal.cu", "deal_to_buckets", *VARIANTS, INTEGERS[2:], (MANY_ITEMS, *[FEW_ITEMS] * 5)
)
START_SHARES = opframe.CudaKernel("buckets_reduce.cu", "start_shares", *VARIANTS)
REDUCE = opframe.CudaKernel("buckets_reduce.cu", "reduce_buckets", *VARIANTS)
BUCKETS = struct.Struct("7P8s8s9I")  # struct Buckets, in buckets.cuh

# As in buckets.cuh and buckets_deal.cu. One more bucket takes the items that have no cell.
THREADS, OWN = 1024, 2
MAX_BUCKETS = OWN * THREADS - 1
# The static shared memory of the kernels that deal and that reduce.
COUNTS_BYTES, LIST_BYTES = 9 << 10, 13 << 10
# Items are numbered in 32 bits, with room for a round of tiles past the last.
MAX_ITEMS = 2**32 - 2**26
# Larger items would not stay in registers.
MAX_ITEM_BYTES = 8
# Large tiles are quicker where each multiprocessor gets this many.
MIN_LARGE_TILES = 4
# A job has up to this many times a multiprocessor's share of the items, so even loads stay whole.
MAX_LOAD = 1.25
# Fewer values than this are not worth another block.
MIN_JOB = 8192


class Layout(NamedTuple):
    """The sizes of a call. `offsets` are those of the scratch's parts, in bytes."""

    values_per_item: int
    items_per_thread: int
    dealers: int
    tile_bytes: int
    jobs: int
    sums_bytes: int
    table_size: int
    offsets: tuple[int, ...]
    sizes: tuple[int, ...]  # the numbers that end `Buckets`

    @property
    def scratch_bytes(self) -> int:
        return self.offsets[-1]


def values_per_item(width: int, dtype: np.dtype, pool: int, address: int) -> int:
    pair = 2 * dtype.itemsize
    in_whole_pairs = width % 2 == 0 and address % pair == 0
    return 2 if in_whole_pairs and pool <= MEAN and pair <= MAX_ITEM_BYTES else 1


def cut(cells: int, room: int, blocks: int) -> tuple[int, int, int]:
    """Buckets of up to `room` cells, in whole waves of `blocks`: their factor, number and size."""
    fewest = -(-cells // (room - 1))  # The factor's rounding can add a cell.
    count = max(min(-(-fewest // blocks) * blocks, MAX_BUCKETS), fewest)
    factor = 2**32 // max(-(-cells // count), 2)
    return factor, ((cells - 1) * factor >> 32) + 1, -(-(2**32) // factor)


@functools.lru_cache(maxsize=256)
def lay_out(
    shape: tuple[int, int, int, int],
    slots: int,
    dtype: np.dtype,
    pool: int,
    sm_count: int,
    shared: int,
) -> Layout | None:
    """For values of shape (outer, length, width, V). None if `shared` memory is too small."""
    outer, length, width, per_item = shape
    cells, items = outer * slots * width, outer * length * width
    sum_bytes = shared_cell_bytes(dtype, pool)
    item_bytes = per_item * (8 if pool in (MAX, MIN) else dtype.itemsize)
    busy = min(sm_count, -(-items * per_item // MIN_JOB))
    room = ((shared - LIST_BYTES) // sum_bytes * 32 // 33 - 1) // per_item
    factor, count, size = cut(cells, room, busy)

    most = (shared - COUNTS_BYTES) // (THREADS * (2 + item_bytes))
    large = item_bytes < MAX_ITEM_BYTES and items >= MIN_LARGE_TILES * busy * THREADS * MANY_ITEMS
    each = MANY_ITEMS if large and most >= MANY_ITEMS else FEW_ITEMS
    tile = THREADS * each
    tiles = outer * -(-length // (tile // width))
    if count > MAX_BUCKETS or each > most or tiles * tile > MAX_ITEMS:
        return None

    quota, sums = max(int(MAX_LOAD * items / busy), 2 * size), size * per_item
    jobs, ranges = count + items // quota, min(count, items // quota)
    line, dealers = -(-(count + 1) // OWN) * OWN, min(tiles, sm_count)
    parts = (
        16, 4 * line, 4 * ranges, 4 * ranges * sums * is_scaled(dtype, pool),
        8 * ranges * sums * words_of(dtype, pool), 8 * dealers,
        8 * jobs, 2 * tiles * line, 2 * tiles * tile, item_bytes * tiles * tile,
    )  # fmt: skip
    return Layout(
        values_per_item=per_item,
        items_per_thread=each,
        dealers=dealers,
        tile_bytes=tile * (2 + item_bytes),
        jobs=jobs,
        sums_bytes=-(-(sums + sums // 32) * sum_bytes // 16) * 16,
        table_size=ranges * sums,
        offsets=(0, *itertools.accumulate(-(-part // 128) * 128 for part in parts)),
        sizes=(factor, size, cells, -(-(count << 32) // factor), count, line, tiles, tile, quota),
    )


def reduce_in_buckets(
    ctx: CUDAContext,
    routes: Routes,
    layout: Layout,
    values: Tensor,
    out: Tensor,
    pool: int,
    base: Tensor | None,
    alpha: Any,
) -> None:
    dtype, per_item, offsets = read_as(values.dtype, pool), layout.values_per_item, layout.offsets
    routes = routes._replace(width=routes.width // per_item)
    zeros = ctx.zeros(offsets[4] // 8, INT64)
    rest = ctx.empty((offsets[-1] - offsets[4]) // 8, INT64)
    *counters, tops = (zeros.ptr + offset for offset in offsets[:4])
    words, exponents, *arrays = (rest.ptr + offset - offsets[4] for offset in offsets[4:-1])
    divisors = divisor(routes.slots, 32), divisor(routes.width, 32)
    buckets = BUCKETS.pack(*counters, *arrays, *divisors, *layout.sizes)
    table = TABLE.pack(words, tops, 0, layout.table_size, 0)
    verdict = verdict_for(ctx, routes, early=True)

    dealt_as = dtype, SUM if pool == MEAN else pool, per_item
    ctx.launch(
        DEAL[(*dealt_as, routes.ids.dtype, layout.items_per_thread)], layout.dealers, THREADS,
        packed(routes, verdict), values, base, routes.outer, buckets, exponents,
        shared=layout.tile_bytes,
    )  # fmt: skip
    variant, blocks = (dtype, pool, per_item), ctx.blocks(layout.jobs, 1, per_sm=1)
    ctx.launch(START_SHARES[variant], blocks, THREADS, buckets, table, alpha, verdict)
    ctx.launch(
        REDUCE[variant], layout.jobs, THREADS, buckets, table, routes.length, base, alpha, out,
        shared=layout.sums_bytes,
    )  # fmt: skip

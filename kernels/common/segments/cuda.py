"""Reduce the rows that share a sorted id, on the GPU."""

import functools
from typing import Any

import numpy as np

import opframe

from ..dtypes import FLOATS
from .pools import POOLS, read_as

REDUCE = opframe.CudaKernel(
    "reduce.cu",
    "reduce_segments",
    (*FLOATS, "uint64", "bool"),
    ("int64", "int32", "uint8"),
    range(len(POOLS)),
    (4, 1, 4, 2, 1, 1),
    (False, False, False, False, True, True),
)
INT64 = np.dtype(np.int64)

# As in tile.cuh and reduce.cu.
THREADS = 256
ROWS_PER_THREAD = 8
# A tile is one cache line wide: reads stay whole, and tall tiles leave the least to carry.
LINE_BYTES = 128
# Up to this many carried values cost less to read than a launch does.
MAX_NARROWLY_READ = 1 << 17
# More columns than this to a thread, or more bytes, would not stay in registers.
MAX_PACK, MAX_PACK_BYTES = 4, 16

# Where in the scratch the carried values, keys and counts are, unless nothing is carried.
Offsets = list[int] | None
# A kernel with its blocks and threads, its outer and length, its column groups, and its carries.
Level = tuple[tuple[Any, int, tuple[int, int]], int, int, int, Offsets]


def reduce_segments(
    ctx: opframe.CUDAContext,
    x: opframe.Tensor,
    ids: opframe.Tensor | None,
    out: opframe.Tensor,
    shape: tuple[int, int, int],
    segments: int,
    pool: int,
) -> None:
    """Reduce `x`, of `shape` (outer, length, width), into `out`, (outer, segments, width).

    Row j goes to segment `ids[j]`, or 0 with no ids. A segment with no rows is not written.
    `x` is not empty. Ids that are unsorted or out of range give wrong rows, within `out`.
    """
    Reduction(ctx, x, ids, shape, pool).run(out, segments)


class Reduction:
    """`reduce_segments` in two steps. The host can take the first while it waits for a size."""

    def __init__(
        self,
        ctx: opframe.CUDAContext,
        x: opframe.Tensor,
        ids: opframe.Tensor | None,
        shape: tuple[int, int, int],
        pool: int,
        packed: bool = True,
    ) -> None:
        self.given = ctx, x, ids, shape, pool
        itemsize = x.dtype.itemsize
        pack = min(MAX_PACK, MAX_PACK_BYTES // itemsize)
        if not packed or shape[2] % pack or x.ptr % (pack * itemsize):
            pack = 1
        self.alignment = pack * itemsize
        id_dtype = INT64 if ids is None else ids.dtype
        self.levels, words = plan_levels(read_as(x.dtype, pool), id_dtype, shape, pool, pack)
        self.scratch = ctx.empty(words, INT64) if words else None

    def run(self, out: opframe.Tensor, segments: int) -> None:
        if out.ptr % self.alignment:
            return Reduction(*self.given, packed=False).run(out, segments)
        ctx, x, ids, (_, _, width), _ = self.given
        base = self.scratch.ptr if self.scratch else 0
        launch_levels(ctx, self.levels, (x, ids, 0), base, out, segments, width, width)


def launch_levels(
    ctx: opframe.CUDAContext,
    levels: list[Level],
    source: tuple[Any, ...],
    scratch: int,
    out: opframe.Tensor,
    segments: int,
    width: int,
    slab_width: int,
) -> None:
    """`source` is the first level's values, ids and counts. reduce.cu explains the sizes."""
    for launch, outer, length, groups, at in levels:
        carry = carry_addresses(scratch, at)
        ctx.launch(
            *launch, *source, outer, length, segments, width, slab_width, groups, out, *carry
        )
        source, segments = carry, outer * segments


def carry_addresses(scratch: int, at: Offsets) -> tuple[int, int, int]:
    return (scratch + at[0], scratch + at[1], scratch + at[2]) if at else (0, 0, 0)


@functools.lru_cache(maxsize=256)
def plan_levels(
    dtype: np.dtype, id_dtype: np.dtype, shape: tuple[int, int, int], pool: int, pack: int
) -> tuple[list[Level], int]:
    """The launches, each of which reduces what the one before carried, and the words of scratch."""
    outer, length, width = shape
    packs_per_line = LINE_BYTES // (pack * dtype.itemsize)
    groups, threads = tile_shape(outer * length, width // pack, packs_per_line)
    tiles = -(-outer * length // (threads[1] * ROWS_PER_THREAD))
    at, later, words = plan_carries(dtype, pool, tiles, width)
    launch = REDUCE[dtype, id_dtype, pool, pack, False], tiles * groups, threads
    return [(launch, outer, length, groups, at), *later], words


def plan_carries(
    dtype: np.dtype, pool: int, tiles: int, width: int, used: int = 0
) -> tuple[Offsets, list[Level], int]:
    """Where a launch's tiles carry to, past `used` words; the later levels; and all the words."""
    if tiles == 1:
        return None, [], used
    rows = 2 * tiles
    at = [INT64.itemsize * (used + rows * column) for column in (0, width, width + 1)]
    # Narrow tiles are slow to read, but where they end the carrying they save a launch.
    ends = rows <= THREADS * ROWS_PER_THREAD and rows * width <= MAX_NARROWLY_READ
    groups, threads = tile_shape(rows, width, 1 if ends else LINE_BYTES // INT64.itemsize)
    tiles = -(-rows // (threads[1] * ROWS_PER_THREAD))
    next_at, later, words = plan_carries(dtype, pool, tiles, width, used + rows * (width + 2))
    launch = REDUCE[dtype, INT64, pool, 1, True], tiles * groups, threads
    return at, [(launch, 1, rows, groups, next_at), *later], words


def tile_shape(rows: int, packs: int, least_across: int) -> tuple[int, tuple[int, int]]:
    """How many blocks lie side by side, and the threads of one across and down."""
    threads_down = -(-rows // ROWS_PER_THREAD)
    widest = max(least_across, THREADS // threads_down)
    groups = -(-packs // widest)
    across = -(-packs // groups)
    return groups, (across, THREADS // across)

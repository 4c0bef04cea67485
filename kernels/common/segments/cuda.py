"""Reduce the rows that share a sorted id, on the GPU."""

import functools
from typing import Any

import numpy as np

import opframe

from ..dtypes import IDS, REALS
from .pools import POOLS

REDUCE = opframe.CudaKernel(
    "reduce.cu",
    "reduce_segments",
    REALS,
    IDS,
    range(len(POOLS)),
    (4, 1, 4, 2, 1, 1),
    (False, False, False, False, True, True),
)
INT64 = np.dtype(np.int64)

# As in reduce.cu.
THREADS = 256
ROWS_PER_THREAD = 8
# A tile is one cache line wide: reads stay whole, and tall tiles leave the least to carry.
LINE_BYTES = 128
# More columns than this to a thread, or more bytes, would not stay in registers.
MAX_PACK, MAX_PACK_BYTES = 4, 16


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
    The ids are sorted and in range, and `x` is not empty.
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
        self.levels, words = plan_levels(x.dtype, id_dtype, shape, pool, pack)
        self.scratch = ctx.empty(words, INT64) if words else None

    def run(self, out: opframe.Tensor, segments: int) -> None:
        if out.ptr % self.alignment:
            return Reduction(*self.given, packed=False).run(out, segments)
        ctx, x, ids, (_, _, width), _ = self.given
        source: tuple[Any, ...] = x, ids, 0
        base = self.scratch.ptr if self.scratch else 0
        for launch, outer, length, groups, at in self.levels:
            carry = (base + at[0], base + at[1], base + at[2]) if at else (0, 0, 0)
            ctx.launch(*launch, *source, outer, length, segments, width, groups, out, *carry)
            source, segments = carry, outer * segments


@functools.lru_cache(maxsize=256)
def plan_levels(
    dtype: np.dtype, id_dtype: np.dtype, shape: tuple[int, int, int], pool: int, pack: int
) -> tuple[list[tuple[Any, ...]], int]:
    """The launches, each of which reduces what the one before carried, and their words of scratch.

    A level ends with the offsets of what it carries, or with None.
    """
    (outer, length, width), itemsize = shape, dtype.itemsize
    kernel, levels, words = REDUCE[dtype, id_dtype, pool, pack, False], [], 0
    while outer * length:
        groups, threads = tile_shape(outer * length, width // pack, pack * itemsize)
        tiles = -(-outer * length // (threads[1] * ROWS_PER_THREAD))
        # Room for two rows a tile: their values, their ids and their counts.
        carried = 2 * tiles if tiles > 1 else 0
        at = [INT64.itemsize * (words + carried * column) for column in (0, width, width + 1)]
        launch = kernel, tiles * groups, threads
        levels.append((launch, outer, length, groups, at if carried else None))
        words += carried * (width + 2)
        kernel = REDUCE[dtype, INT64, pool, 1, True]
        outer, length, pack, itemsize = 1, carried, 1, INT64.itemsize
    return levels, words


def tile_shape(rows: int, packs: int, pack_bytes: int) -> tuple[int, tuple[int, int]]:
    """How many blocks lie side by side, and the threads of one across and down."""
    threads_down = -(-rows // ROWS_PER_THREAD)
    widest = max(LINE_BYTES // pack_bytes, THREADS // threads_down)
    groups = -(-packs // widest)
    across = -(-packs // groups)
    return groups, (across, THREADS // across)

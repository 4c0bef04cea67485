"""`reduce_by_id` for any shape: sort the ids, and fetch the rows in that order."""

import functools
import math
from typing import Any

import numpy as np

import opframe
from opframe import CUDAContext, Tensor

from ...group.cuda import group_by_id
from ...sort.cuda import WORDS
from ...take.cuda import take
from ..cuda import INT64, THREADS, carry_addresses, launch_levels, plan_carries
from ..cuda_routes import verdict_for
from ..pools import POOLS, SUM, read_as
from ..routes import Routes

GATHER = opframe.CudaKernel(
    "gather.cu",
    "gather_segments",
    ("bfloat16", "float32", "float64", "uint64", "bool"),
    WORDS,
    range(len(POOLS)),
    (8, 4, 2, 1, 1),
)

# More columns than this to a thread, or more bytes, would not stay in registers.
MAX_PACK, PACK_BYTES = 8, 16
# Wider tiles would be too low, and leave too much to carry.
MAX_ACROSS = 32
# The items of one thread. Longer spans leave less to join, and are used while they leave this many
# threads: a few times what the largest GPU runs at once. A fixed number keeps the bits fixed.
MIN_SPAN, MAX_SPAN, ENOUGH_THREADS = 8, 128, 1 << 18
# Where threads share less of a row than this, long spans would scatter their writes.
SECTOR_BYTES = 32
# As in copy_unnamed.cuh.
CHUNK_BYTES = 64 << 10
# For shorter rows, looking one up costs more than copying it. A chunk would also hold too many.
MIN_LOOKED_UP_BYTES = 256


def reduce_by_sorting(
    ctx: CUDAContext,
    routes: Routes,
    values: Tensor,
    out: Tensor,
    pool: int,
    base: Tensor | None,
    alpha: Any,
) -> None:
    ids, outer, length, slots, width, _, from_end = routes
    verdict = verdict_for(ctx, routes, early=True)
    items = group_by_id(ctx, ids, slots, from_end=from_end, verdict=verdict).items
    dtype, addresses = read_as(values.dtype, pool), out.ptr | (base.ptr if base else 0)
    row_bytes = width * dtype.itemsize
    looks_up = row_bytes >= MIN_LOOKED_UP_BYTES and not (addresses | row_bytes) % PACK_BYTES
    copiers = -(-out.nbytes // CHUNK_BYTES) if looks_up and base and base is not out else 0
    if not copiers:
        start_from(ctx, base, out)

    aligned = math.gcd(PACK_BYTES, addresses | values.ptr) // dtype.itemsize
    pack = math.gcd(aligned, width, MAX_PACK if pool == SUM else MAX_PACK // 2)
    launch, tiling, at, levels, words = plan(dtype, items.dtype, pool, pack, outer, length, width)
    scratch = ctx.empty(words, INT64) if words else None
    address = scratch.ptr if scratch else 0
    carry = carry_addresses(address, at)
    inputs = values, items, base, alpha
    kernel, gatherers, threads = launch
    sizes = length, slots, width, *tiling
    ctx.launch(kernel, gatherers + copiers, threads, *inputs, *sizes, out, *carry)
    launch_levels(ctx, levels, carry, address, out, slots, outer * width, width)


def start_from(ctx: CUDAContext, base: Tensor | None, out: Tensor) -> None:
    if base is None:
        ctx.zero(out)
    elif base is not out:
        take(ctx, base, None, out, 1, 1, out.size)  # Unlike ctx.copy, it can be replayed.


@functools.lru_cache(maxsize=256)
def plan(
    dtype: np.dtype, word: np.dtype, pool: int, pack: int, outer: int, length: int, width: int
) -> tuple[Any, ...]:
    """The first launch, the sizes that gather.cu explains, and what `plan_carries` says."""
    packs, span = outer * width // pack, MIN_SPAN
    if width * dtype.itemsize >= SECTOR_BYTES:
        while span < MAX_SPAN and packs * length >= 2 * span * ENOUGH_THREADS:
            span *= 2
    # Slabs lie far apart, so a block takes several only if one would leave threads idle.
    widest = max(min(width // pack, MAX_ACROSS), THREADS // -(-length // span))
    groups = -(-packs // widest)
    across = -(-packs // groups)
    down = THREADS // across
    tiles = -(-length // (down * span))
    together = -(-width // (pack * across))
    blocks = tiles * together * -(-groups // together)
    launch = GATHER[dtype, word, pool, pack], blocks, (across, down)
    sizes = outer * width, blocks, tiles, together, span
    return launch, sizes, *plan_carries(dtype, pool, tiles, outer * width)

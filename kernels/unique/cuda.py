"""The steps of unique on the GPU. `distinct` chooses a dense table, a hashed one or a sort."""

import numpy as np

import opframe
from opframe import CUDAContext, Tensor

from ..common.sort.cuda import WORDS, sort_rows
from ..common.sort.cuda_merge import MAX_MERGED, RUN, sort_short
from .cuda_elements import ADVICE, Survey, survey
from .cuda_fill import slot_bytes
from .cuda_outputs import indices
from .cuda_slices import key_range, leading_keys, splitting_keys
from .cuda_sort import by_sorting, from_items, in_one_block
from .cuda_table import MAX_FEW, by_dense_table, by_hashed_table, by_trial
from .groups import Groups, Wanted

__all__ = ["by_appearance", "distinct", "key_range", "leading_keys", "splitting_keys", "widened"]

REORDER = opframe.CudaKernel("reorder.cu", "reorder", WORDS)
RENUMBER = opframe.CudaKernel("reorder.cu", "renumber")
THREADS, RENUMBERED_EACH = 256, 4  # as in reorder.cu
FLOAT32 = np.dtype(np.float32)

# A dense table of this many slots costs next to nothing, however few the elements.
FREE_SLOTS = 1 << 20
# A larger one may have this many slots for each element.
MAX_SLOTS_PER_ELEMENT = 2
# From this many bytes of x, a survey costs more than a trial that fails.
MIN_TRIED_BYTES = 32 << 20
# Floats rarely suit a dense table, and up to this many cost less to sort than to survey and hash.
MAX_UNSURVEYED_FLOATS = 1 << 20
# Hashing first and then sorting the distinct keys pays from this many elements, and for each key.
MIN_HASHED, MIN_ELEMENTS_PER_KEY = 1 << 21, 6
# A hashed table is doubled if it then takes at most this share of the L2 cache.
ROOMY_L2_SHARE = 0.5


def distinct(ctx: CUDAContext, x: Tensor, wanted: Wanted, bits: int | None = None) -> Groups:
    """Group the elements of `x`, which is not empty. Their keys may be known to have few `bits`."""
    box, n = ctx.mailbox(ADVICE), x.size
    if n <= RUN:
        return in_one_block(ctx, x, wanted, box)
    slots = 1 << (8 * x.dtype.itemsize if bits is None else bits)
    if suits_dense(ctx, x, wanted, slots):
        return by_dense_table(ctx, x, wanted, 0, slots, box)
    if n <= MAX_MERGED:
        return from_items(ctx, x, wanted, sort_short(ctx, x, n), 0, 0, box)
    if n <= MAX_UNSURVEYED_FLOATS and x.dtype == FLOAT32:
        return from_items(ctx, x, wanted, sort_rows(ctx, x, 1, n).items, 0, 0, box)

    found = survey(ctx, x, box) if x.nbytes < MIN_TRIED_BYTES else by_trial(ctx, x, wanted, box)
    if isinstance(found, Groups):
        return found
    if suits_dense(ctx, x, wanted, slots := found.high - found.low + 1):
        return by_dense_table(ctx, x, wanted, found.low, slots, box)
    if slots := hashed_slots(ctx, x, wanted, found):
        found = by_hashed_table(ctx, x, wanted, slots, found, box)
    return found if isinstance(found, Groups) else by_sorting(ctx, x, wanted, found, box)


def suits_dense(ctx: CUDAContext, x: Tensor, wanted: Wanted, slots: int) -> bool:
    if slots <= FREE_SLOTS:
        return True
    cached = slots * slot_bytes(x, wanted, hashed=False) <= ctx.device.l2_bytes
    return cached and slots <= MAX_SLOTS_PER_ELEMENT * x.size


def hashed_slots(ctx: CUDAContext, x: Tensor, wanted: Wanted, found: Survey) -> int:
    """The size of a hashed table with room to spare, or 0 if a sort is quicker."""
    if found.distinct > MAX_FEW and x.size < max(MIN_HASHED, MIN_ELEMENTS_PER_KEY * found.distinct):
        return 0
    each, cache = slot_bytes(x, wanted, hashed=True), ctx.device.l2_bytes
    slots = 1 << (7 * found.distinct // 4).bit_length()
    if slots * each > 2 * cache:
        return 0
    # An emptier table takes fewer probes.
    return 2 * slots if 2 * slots * each <= ROOMY_L2_SHARE * cache else slots


def by_appearance(ctx: CUDAContext, groups: Groups, length: int) -> Groups:
    """The same groups in order of their firsts. It reuses their memory."""
    size, _, firsts, inverse, old_counts = groups
    assert firsts is not None
    sign = 1 << 8 * firsts.dtype.itemsize - 1
    items = sort_rows(ctx, firsts, 1, size, bits=range((length - 1).bit_length()), base=sign).items
    counts = None if old_counts is None else ctx.empty(size, firsts.dtype)
    ranks = None if inverse is None else ctx.empty(size, firsts.dtype)
    parts = map(indices, (firsts, old_counts, counts, ranks))
    ctx.launch(REORDER[items.dtype], -(-size // THREADS), THREADS, items, size, *parts)
    if inverse is not None:
        renumber(ctx, inverse, ranks, inverse)
    return groups._replace(counts=counts)


def widened(ctx: CUDAContext, positions: Tensor) -> Tensor:
    wide = ctx.empty(positions.size, np.int64)
    renumber(ctx, positions, None, wide)
    return wide


def renumber(ctx: CUDAContext, numbers: Tensor, ranks: Tensor | None, out: Tensor) -> None:
    blocks = -(-out.size // (THREADS * RENUMBERED_EACH))
    ctx.launch(RENUMBER, blocks, THREADS, indices(numbers), out.size, indices(ranks), indices(out))

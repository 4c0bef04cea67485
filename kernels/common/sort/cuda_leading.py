"""A quicker sort of one row with long keys, for ops that may sync. leading.cu has the idea."""

import math
from typing import Any

import opframe
from opframe import CUDAContext, Tensor

from .cuda import BITS, MAX_BIN_BITS, WIDE, chunk_items, digit_bits, kind_of, sort_rows

COUNT_TIES = opframe.CudaKernel("leading.cu", "count_ties", [WIDE])
SETTLE_TIES = opframe.CudaKernel("leading.cu", "settle_ties", (False, True))

# As in leading.cu.
SAMPLE_THREADS, MAX_SAMPLES = 1024, 8192
SETTLE_THREADS, SETTLED_EACH = 256, 8
# Fingerprints that fit in the shared memory of any GPU.
MAX_SLOTS = 47 << 8
# Sampling and settling cost about one pass.
MIN_SAVED_PASSES = 2
# An item may tie with this many on average, itself included.
MAX_TIES = 6
# A few pairs in the sample say too little to go by.
CHANCE_PAIRS = 4
# Where the sample's counts go in the mailbox.
PAIRS = 16


def sort_range(
    ctx: CUDAContext, x: Tensor, n: int, low: int, high: int, skipped: int, *, positions: bool
) -> Tensor:
    """As `sort_rows` with the base `low`, for the first `n` of `x`. No key is above `high`.

    The lowest bits, which `skippable_bits` allows to be `skipped`, get no passes.
    """
    bits = (high - low).bit_length()
    items, spare = sort_rows(ctx, x, 1, n, bits=range(skipped, bits), positions=positions, base=low)
    if not skipped:
        return items
    out = ctx.empty(items.shape, WIDE) if spare is None else spare
    blocks = -(-n // (SETTLE_THREADS * SETTLED_EACH))
    ctx.launch(SETTLE_TIES[positions], blocks, SETTLE_THREADS, items, n, skipped, out)
    return out


def skippable_bits(ctx: CUDAContext, x: Tensor, n: int, low: int, high: int, box: Any) -> int:
    """How many of the lowest bits the keys can do without, and still rarely tie. It may sync."""
    bits = (high - low).bit_length()
    if bits <= 32:
        return 0
    # Digits of one bit less than the widest cost so much less that they pay for a pass more.
    widest = digit_bits(ctx, n * 8)
    step = widest if widest == MAX_BIN_BITS else widest - 1
    fewest = -(-(n // 2).bit_length() // step)
    choices = -(-bits // widest) - MIN_SAVED_PASSES - fewest + 1
    if choices <= 0 or n <= chunk_items(WIDE):
        return 0
    most = bits - fewest * step
    samples = min(2 * math.isqrt(n), MAX_SAMPLES)
    slots = min(4 * samples, MAX_SLOTS)
    ctx.launch(
        COUNT_TIES[BITS[x.dtype.itemsize]], choices, SAMPLE_THREADS, x, n, kind_of(x.dtype), low,
        most, step, samples, slots, box.key, box.ptr + 8 * PAIRS, shared=4 * slots,
    )  # fmt: skip
    ctx.synchronize()  # To choose the passes.
    allowed = CHANCE_PAIRS + MAX_TIES * samples * samples / (2 * n)
    for choice in range(choices):
        if box.words[PAIRS + choice] <= allowed:
            return most - choice * step
    return 0

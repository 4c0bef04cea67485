"""The stable radix sort on the GPU. It never syncs, and may be replayed.

Its result has a line for each element: a key and a position (`Item<Word>` of items.cuh), or a key
alone (`BareKey<Word>`), where `Word` is its dtype.
"""

import functools
import struct
from typing import NamedTuple

import numpy as np

import opframe
from opframe import CUDAContext, Tensor

WORDS = NARROW, WIDE = np.dtype(np.uint32), np.dtype(np.uint64)
BITS = {size: np.dtype(f"uint{8 * size}") for size in (1, 2, 4, 8)}
UNSIGNED, BOOL, SIGNED, FLOAT, BRAIN_FLOAT = range(5)  # Kind, in kinds.cuh
KINDS = {"b": BOOL, "u": UNSIGNED, "i": SIGNED, "f": FLOAT}
ITEMS, VALUES, IDS = range(3)  # enum Holds, in sources.cuh
SOURCE = struct.Struct("PiiQP")  # struct Source, in sources.cuh
SORTING = struct.Struct("PPPqIii9s")  # struct Sorting, in device.cu

VARIANTS = (
    (NARROW, WIDE, NARROW),
    (False, True, True),
    (VALUES, ITEMS, IDS),
    (BITS[2], WIDE, BITS[4]),
)
COUNT_DIGITS = opframe.CudaKernel("device.cu", "count_digits", *VARIANTS, WORDS)
MOVE_ITEMS = opframe.CudaKernel("device.cu", "move_items", *VARIANTS, WORDS)
SORT_SHORT_ROWS = opframe.CudaKernel("device.cu", "sort_short_rows", *VARIANTS)

# As in block.cuh.
MAX_BIN_BITS = 9
THREADS = 1 << MAX_BIN_BITS
CHUNK_BYTES = 32 << 10
# What the registers of move_items allow.
BLOCKS_PER_SM = 2
# As in device.cu.
MAX_PASSES = 8
# A block counts the items of its chunks in 32 bits.
MAX_COUNTED_CHUNKS = 1 << 18
# Scattered writes are cheap while their target takes at most this share of the L2 cache.
MAX_L2_SHARE = 0.5
# A window of 2^17 positions is small beside any L2 cache, and smaller ones make for shorter runs.
MIN_WINDOW_BITS = 17
# Keys and positions up to this take 32 bits each.
MAX_NARROW = 2**32 - 1


class Sorted(NamedTuple):
    """The sorted `items`, and a `spare` that is as large and free for any use, if one was made."""

    items: Tensor
    spare: Tensor | None


class Source(NamedTuple):
    """What a sort reads. sources.cuh says what the fields mean."""

    holds: int
    elements: Tensor
    from_end: bool = False
    bound: int = 0
    verdict: int | None = None

    def packed(self) -> bytes:
        kind = kind_of(self.elements.dtype)
        return SOURCE.pack(self.elements.ptr, kind, self.from_end, self.bound, self.verdict or 0)


def kind_of(dtype: np.dtype) -> int:
    return KINDS.get(dtype.kind, BRAIN_FLOAT)


def word_for(largest: int) -> np.dtype:
    """The narrowest of WORDS that holds `largest`."""
    return NARROW if largest <= MAX_NARROW else WIDE


def chunk_items(word: np.dtype, fields: int = 2) -> int:
    """How many items a block holds."""
    return CHUNK_BYTES // (fields * word.itemsize)


def window_bits(n: int) -> int:
    """The size of scatter.cuh's windows, for `n` positions."""
    return max(MIN_WINDOW_BITS, (n - 1).bit_length() - MAX_BIN_BITS)


def digit_bits(ctx: CUDAContext, nbytes: int) -> int:
    """The widest digit for so many bytes of items. Past the L2 cache, short runs cost too much."""
    return MAX_BIN_BITS - (nbytes > MAX_L2_SHARE * ctx.device.l2_bytes)


@functools.cache
def digit_ends(bits: range, widest: int) -> bytes:
    """The bounds of the fewest digits, of even width so that runs are long. The last is widest."""
    passes = -(-len(bits) // widest) or 1
    return bytes(bits.start + len(bits) * done // passes for done in range(passes + 1))


def sort_rows(
    ctx: CUDAContext,
    x: Tensor,
    rows: int,
    length: int,
    *,
    bits: range | None = None,
    positions: bool = True,
    descending: bool = False,
    base: int = 0,
) -> Sorted:
    """Sort each row of `x` by these `bits` of its keys, or by all.

    Ties keep their order if there are `positions`. A key is the value's ordered key less `base`,
    and is complemented if `descending`. It has 32 bits if the `bits` and the positions allow.
    """
    bits = range(8 * x.dtype.itemsize) if bits is None else bits
    word = word_for(max(length, (1 << bits.stop) - 1))
    items = ctx.empty((rows * length, 1 + positions), word)
    return sort_into(ctx, Source(VALUES, x, descending, base), items, rows, length, bits)


def sort_items(ctx: CUDAContext, items: Tensor, rows: int, length: int, bits: range) -> Sorted:
    """Sort each row of `items` by these `bits` of its keys. The result reuses their memory."""
    return sort_into(ctx, Source(ITEMS, items), items, rows, length, bits)


def sort_into(
    ctx: CUDAContext, source: Source, items: Tensor, rows: int, length: int, bits: range
) -> Sorted:
    """Sort the rows of `source`, in `items` and in a spare like it. `bits` may be empty."""
    if not items.size:
        return Sorted(items, None)
    word, fields = items.dtype, items.shape[1]
    variant = word, fields == 2, source.holds, BITS[source.elements.dtype.itemsize]
    chunk = chunk_items(word, fields)
    if length <= chunk:
        kernel = SORT_SHORT_ROWS[variant]
        ctx.launch(kernel, rows, THREADS, source.packed(), length, bits.start, bits.stop, items)
        return Sorted(items, None)

    chunks, count = -(-length // chunk), word_for(length + CHUNK_BYTES)
    ends = digit_ends(bits, digit_bits(ctx, items.nbytes))
    passes, line = len(ends) - 1, 1 << ends[-1] - ends[-2]
    posts = MAX_PASSES + rows * passes * line
    memory = ctx.zeros(posts + 2 * rows * chunks * line, count)
    start, size = memory.ptr, count.itemsize
    sorting = SORTING.pack(
        start, start + MAX_PASSES * size, start + posts * size, length, chunks, passes, line, ends
    )
    resident = BLOCKS_PER_SM * ctx.device.sm_count
    shares = max(min(resident // rows, chunks), -(-chunks // MAX_COUNTED_CHUNKS))
    packed, first = source.packed(), (*variant, count)
    ctx.launch(COUNT_DIGITS[first], rows * shares, THREADS, packed, sorting, shares)
    spare, kernel = ctx.empty(items.shape, word), MOVE_ITEMS[first]
    for done in range(passes):
        ctx.launch(kernel, rows * chunks, THREADS, packed, sorting, done, resident, spare)
        items, spare, packed = spare, items, SOURCE.pack(spare.ptr, UNSIGNED, False, 0, 0)
        if not done:
            kernel = MOVE_ITEMS[word, fields == 2, ITEMS, word, count]
    return Sorted(items, spare)

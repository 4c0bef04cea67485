"""The stable radix sort on the GPU. It never syncs, and may be replayed.

Its result has a line for each element: a key and a position (`Item<Word>` of items.cuh), or a key
alone (`BareKey<Word>`), where `Word` is its dtype.
"""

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
PASS = struct.Struct("PqqIii")  # struct Pass, in device.cu

VARIANTS = (
    (NARROW, WIDE, NARROW),
    (False, True, True),
    (VALUES, ITEMS, IDS),
    (BITS[2], WIDE, BITS[4]),
)
COUNT_DIGITS = opframe.CudaKernel("device.cu", "count_digits", *VARIANTS)
SCAN_COLUMNS = opframe.CudaKernel("device.cu", "scan_columns", WORDS)
MOVE_ITEMS = opframe.CudaKernel("device.cu", "move_items", *VARIANTS)
SORT_SHORT_ROWS = opframe.CudaKernel("device.cu", "sort_short_rows", *VARIANTS)

# As in block.cuh.
MAX_BIN_BITS = 9
THREADS = 1 << MAX_BIN_BITS
CHUNK_BYTES = 32 << 10
# What the registers of move_items allow.
BLOCKS_PER_SM = 2
# A block adds up this many lines of the table in less time than another launch takes.
MAX_UNSCANNED_SPANS = 64
# A block numbers its items in 32 bits.
MAX_SPAN = 1 << 30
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


def scan_columns(
    ctx: CUDAContext, table: Tensor, lines: int, columns: int, tables: int = 1
) -> None:
    """Turn each column of counts into its exclusive sum, with its total in one more line."""
    threads = min(32 * -(-lines // 32), THREADS)
    grid = columns if tables == 1 else (columns, tables)
    ctx.launch(SCAN_COLUMNS[table.dtype], grid, threads, table, lines)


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
    """Sort each row of `x` by these `bits` of its keys, or by all. Ties keep their order.

    A key is the value's ordered key less `base`, and is complemented if `descending`. It has 32
    bits if the `bits` and the positions allow.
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

    # Rows share the blocks that run at once. A span is whole warps, so that loads stay aligned.
    spans = min(-(-length // chunk), max(BLOCKS_PER_SM * ctx.device.sm_count // rows, 1))
    span = min(32 * -(-length // (32 * spans)), MAX_SPAN)
    spans = -(-length // span)
    scanned = spans > MAX_UNSCANNED_SPANS
    tables = ctx.empty((rows, spans + 1, THREADS), word)
    spare = ctx.empty(items.shape, word)
    passes = -(-len(bits) // MAX_BIN_BITS) or 1
    for done in range(passes):
        # Digits of even width have the fewest bins, and so are written in the longest runs.
        low, high = len(bits) * done // passes, len(bits) * (done + 1) // passes
        step = (
            source.packed(),
            PASS.pack(tables.ptr, length, span, spans, bits.start + low, high - low),
        )
        ctx.launch(COUNT_DIGITS[variant], rows * spans, THREADS, *step)
        if scanned:
            scan_columns(ctx, tables, spans, 1 << high - low, rows)
        ctx.launch(MOVE_ITEMS[variant], rows * spans, THREADS, *step, scanned, spare)
        items, spare = spare, items
        source, variant = Source(ITEMS, items), (word, fields == 2, ITEMS, word)
    return Sorted(items, spare)

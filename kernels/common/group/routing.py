"""Group positions by id on the GPU, with a stable radix sort."""

import struct
from typing import NamedTuple

import numpy as np

import opframe

from ..dtypes import IDS

WORDS = NARROW, WIDE = np.dtype(np.uint32), np.dtype(np.uint64)
COUNT_DIGITS = opframe.CudaKernel(
    "radix.cu", "count_digits", IDS, WORDS, (True, True, False, False)
)
SCAN_COLUMNS = opframe.CudaKernel("radix.cu", "scan_columns", WORDS)
MOVE_ITEMS = opframe.CudaKernel("radix.cu", "move_items", IDS, WORDS, (True, True, False, False))
PASS = struct.Struct("7q")  # struct Pass, in radix.cu

# As in partition.cuh.
MAX_BIN_BITS = 9
THREADS = 1 << MAX_BIN_BITS
CHUNK_BYTES = 32 << 10
# What the registers of move_items allow.
BLOCKS_PER_SM = 2
# A block adds up this many rows of the table in less time than another launch takes.
MAX_UNSCANNED_ROWS = 64
# Keys and positions up to this take 32 bits each.
MAX_NARROW = 2**32 - 1


class Grouped(NamedTuple):
    """`items` holds a (key, position) for each id. `spare` is as large, and free for any use."""

    items: opframe.Tensor
    spare: opframe.Tensor


def word_for(largest: int) -> np.dtype:
    """The narrowest of WORDS that holds `largest`."""
    return NARROW if largest <= MAX_NARROW else WIDE


def chunk_items(word: np.dtype) -> int:
    return CHUNK_BYTES // (2 * word.itemsize)


def scan_columns(ctx: opframe.CUDAContext, table: opframe.Tensor, rows: int, columns: int) -> None:
    """Turn each column of counts into its exclusive sum, with its total in one more row."""
    threads = min(32 * -(-rows // 32), THREADS)
    ctx.launch(SCAN_COLUMNS[table.dtype], columns, threads, table, rows)


def group_by_id(ctx: opframe.CUDAContext, ids: opframe.Tensor, groups: int) -> Grouped:
    """Sort the flat positions of `ids` by id, and equal ids by position.

    An id outside [0, groups) gets the key `groups`, and so comes last. Kernels read the result as
    `Item<Word>` of partition.cuh, where `Word` is its dtype.
    """
    n = ids.size
    word = word_for(max(n, groups))
    items, spare = ctx.empty((n, 2), word), ctx.empty((n, 2), word)
    if not n:
        return Grouped(items, spare)
    key_bits = groups.bit_length() or 1
    passes = -(-key_bits // MAX_BIN_BITS)
    # A span is whole warps of items, so that loads stay aligned.
    span = 32 * -(-n // (32 * ctx.blocks(n, chunk_items(word), BLOCKS_PER_SM)))
    blocks = -(-n // span)
    scanned = blocks > MAX_UNSCANNED_ROWS
    table = ctx.empty((blocks + 1, THREADS), word)
    source, variant = ids, (ids.dtype, word, True)
    for done in range(passes):
        # Digits of even width have the fewest bins, and so are written in the longest runs.
        shift = key_bits * done // passes
        bits = key_bits * (done + 1) // passes - shift
        arguments = PASS.pack(source.ptr, table.ptr, n, groups, span, shift, bits)
        ctx.launch(COUNT_DIGITS[variant], blocks, THREADS, arguments)
        if scanned:
            scan_columns(ctx, table, blocks, 1 << bits)
        ctx.launch(MOVE_ITEMS[variant], blocks, THREADS, arguments, scanned, spare)
        items, spare = spare, items
        source, variant = items, (word, word, False)
    return Grouped(items, spare)

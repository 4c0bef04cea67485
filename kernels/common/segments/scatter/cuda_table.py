"""`reduce_by_id` for narrow rows, which cost less to add to a table of integers than to sort."""

import struct
from typing import Any

import numpy as np

import opframe
from opframe import CUDAContext, Tensor

from ...dtypes import FLOATS, INTEGERS
from ..cuda_routes import packed
from ..pools import COUNT, MAX, MEAN, MIN, SUM
from ..routes import Routes, real_dtype

DTYPES, POOLS = (
    ("bfloat16", "float32", "float16", "int16", "float64", "bool"),
    (SUM, MEAN, MAX, MIN),
)
START = opframe.CudaKernel("table_start.cu", "start_table", FLOATS)
FIND_TOPS = opframe.CudaKernel("table_fill.cu", "find_tops", FLOATS, INTEGERS[:4])
FILL = opframe.CudaKernel("table_fill.cu", "fill_table", DTYPES, INTEGERS[2:], (*POOLS, SUM, COUNT))
FINISH = opframe.CudaKernel("table_finish.cu", "finish_table", DTYPES, POOLS)
TABLE = struct.Struct("PPPqq")  # struct Table, in table.cuh
INT64 = np.dtype(np.int64)

# As in table_fill.cu.
THREADS, ROWS = 1024, 4
FINISH_THREADS = 256
# Blocks number cells, and the elements of their spans, in 32 bits. A rank has 31 for its row.
MAX_CELLS, MAX_SPAN_ELEMENTS, MAX_RANKED_ROWS = 2**31, 2**30, 2**31 - 2
# An alpha within this factor of 1 can scale a finished sum, where it would have scaled each term.
MAX_ALPHA = 2.0**500
# The most shared memory is for 2^13 entries: a larger cache takes longer to flush than it saves.
MAX_CACHE_BITS = 13
# Copies beyond one for each lane would be of no use.
MAX_COPY_BITS = 5


def words_of(dtype: np.dtype, pool: int) -> int:
    """`Term::WORDS` of table.cuh."""
    return 1 + is_scaled(dtype, pool) + (pool == MEAN)


def is_scaled(dtype: np.dtype, pool: int) -> bool:
    return pool <= MEAN and dtype.kind not in "biu"


def table_bytes(cells: int, dtype: np.dtype, pool: int) -> int:
    """Its words and its tops, in whole units of 16 bytes."""
    return -(-cells * (8 * words_of(dtype, pool) + 4 * is_scaled(dtype, pool)) // 16) * 16


def fits_table(routes: Routes, dtype: np.dtype, pool: int, alpha: Any) -> bool:
    """Whether these kernels can do the call, for rows and slabs that are not many."""
    if routes.outer * routes.slots * routes.width > MAX_CELLS:
        return False
    if pool > MEAN:
        return dtype.itemsize <= 4 and routes.length <= MAX_RANKED_ROWS
    return not is_scaled(dtype, pool) or 1 / MAX_ALPHA < abs(alpha) < MAX_ALPHA


def reduce_in_table(
    ctx: CUDAContext,
    routes: Routes,
    values: Tensor,
    out: Tensor,
    pool: int,
    base: Tensor | None,
    alpha: Any,
) -> None:
    ids, outer, length, slots, width, bad_id, _ = routes
    dtype, cells, size = real_dtype(values.dtype), outer * slots * width, outer * length * width
    nbytes = table_bytes(cells, dtype, pool)
    if is_scaled(dtype, pool):
        finders = ctx.blocks(max(size * dtype.itemsize, nbytes), THREADS * 64, per_sm=1)
        memory = ctx.empty(nbytes // 8 + finders, INT64)
        address = memory.ptr
        tops = address + 8 * words_of(dtype, pool) * cells
        table = TABLE.pack(address, tops, address + nbytes, cells, finders)
        ctx.launch(START[dtype], finders, THREADS, values, size, base, table, nbytes)
        blocks, span = share_rows(ctx, routes)
        arguments = packed(routes, 0), values, span, table, alpha
        ctx.launch(FIND_TOPS[dtype, ids.dtype], blocks, THREADS, *arguments)
    else:
        memory = ctx.zeros(nbytes // 8, INT64)
        table = TABLE.pack(memory.ptr, 0, 0, cells, 0)
    fill(ctx, routes, values, dtype, pool, table, ctx.verdict(bad_id))
    blocks = ctx.blocks(cells, FINISH_THREADS)
    ctx.launch(FINISH[dtype, pool], blocks, FINISH_THREADS, table, length, base, alpha, out)


def count_rows(ctx: CUDAContext, routes: Routes) -> Tensor:
    """How many rows each slot has, as int64. There are some rows, and bad ids are skipped."""
    counts = ctx.zeros(routes.slots, INT64)
    table = TABLE.pack(counts.ptr, 0, 0, routes.slots, 0)
    fill(ctx, routes._replace(outer=1, width=1), None, np.dtype(bool), COUNT, table, 0)
    return counts


def fill(
    ctx: CUDAContext,
    routes: Routes,
    values: Tensor | None,
    dtype: np.dtype,
    pool: int,
    table: bytes,
    verdict: int,
) -> None:
    blocks, span = share_rows(ctx, routes)
    entry_bytes = 8 * words_of(dtype, pool) + 4
    # Each thread clears and flushes an entry at least, and there are no more than terms.
    entries = min(ctx.device.shared_memory // entry_bytes, max(span * routes.width, THREADS))
    bits = min(entries.bit_length() - 1, MAX_CACHE_BITS)
    copy_bits = max(min(bits - (routes.slots * routes.width - 1).bit_length(), MAX_COPY_BITS), -1)
    kernel, arguments = FILL[dtype, routes.ids.dtype, pool], (packed(routes, verdict), values, span)
    ctx.launch(
        kernel, blocks, THREADS, *arguments, table, bits, copy_bits, shared=entry_bytes << bits
    )


def share_rows(ctx: CUDAContext, routes: Routes) -> tuple[Any, int]:
    """A block to a multiprocessor, and the rows of each, which keep loads aligned."""
    _, outer, length, _, width, *_ = routes
    pieces = min(ctx.device.sm_count // outer or 1, -(-length * width // (THREADS * ROWS)))
    span = 16 * -(-min(-(-length // pieces), MAX_SPAN_ELEMENTS // width) // 16)
    pieces = -(-length // span)
    return pieces if outer == 1 else (pieces, outer), span

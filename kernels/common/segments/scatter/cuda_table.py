"""`reduce_by_id` for narrow rows and few cells, which each block adds up in shared memory."""

import struct
from typing import Any

import numpy as np

import opframe
from opframe import CUDAContext, Tensor

from ...dtypes import FLOATS, INTEGERS
from ..cuda_routes import packed, verdict_for
from ..pools import read_as
from ..routes import Routes
from .terms import SOME_DTYPES, SOME_POOLS, is_scaled, shared_cell_bytes, words_of

START = opframe.CudaKernel("table_start.cu", "start_table", FLOATS)
FIND_TOPS = opframe.CudaKernel("table_fill.cu", "find_tops", FLOATS, INTEGERS[:4])
FILL = opframe.CudaKernel("table_fill.cu", "fill_table", SOME_DTYPES, INTEGERS[2:], SOME_POOLS)
FINISH = opframe.CudaKernel("table_finish.cu", "finish_table", SOME_DTYPES, SOME_POOLS)
TABLE = struct.Struct("PPPqq")  # struct Table, in table.cuh
INT64 = np.dtype(np.int64)

# As in table_fill.cu.
THREADS, ROWS = 1024, 4
FINISH_THREADS = 256
# Blocks number the elements of their spans in 32 bits.
MAX_SPAN_ELEMENTS = 2**30
# More copies than make up this many places take longer to add up than they save.
MAX_PLACES = 1 << 13
# Copies beyond one for each lane would be of no use.
MAX_COPY_BITS = 5


def fits_shared(ctx: CUDAContext, routes: Routes, dtype: np.dtype, pool: int) -> bool:
    return routes.slots * routes.width <= places_for(ctx, routes, dtype, pool)


def places_for(ctx: CUDAContext, routes: Routes, dtype: np.dtype, pool: int) -> int:
    """The cells that a block has room for, and terms for. Each thread may as well have one."""
    _, span = share_rows(ctx, routes)
    room = ctx.device.shared_memory // shared_cell_bytes(dtype, pool)
    return min(room, max(span * routes.width, THREADS))


def table_bytes(cells: int, dtype: np.dtype, pool: int) -> int:
    """Its words and its tops, in whole units of 16 bytes."""
    return -(-cells * (8 * words_of(dtype, pool) + 4 * is_scaled(dtype, pool)) // 16) * 16


def reduce_in_table(
    ctx: CUDAContext,
    routes: Routes,
    values: Tensor,
    out: Tensor,
    pool: int,
    base: Tensor | None,
    alpha: Any,
) -> None:
    ids, outer, length, slots, width, *_ = routes
    dtype, cells, size = read_as(values.dtype, pool), outer * slots * width, outer * length * width
    nbytes, (blocks, span) = table_bytes(cells, dtype, pool), share_rows(ctx, routes)
    if is_scaled(dtype, pool):
        finders = ctx.blocks(max(size * dtype.itemsize, nbytes), THREADS * 64, per_sm=1)
        memory = ctx.empty(nbytes // 8 + finders, INT64)
        address = memory.ptr
        tops = address + 8 * words_of(dtype, pool) * cells
        table = TABLE.pack(address, tops, address + nbytes, cells, finders)
        ctx.launch(START[dtype], finders, THREADS, values, size, base, table, nbytes)
        arguments = packed(routes, 0), values, span, table, alpha
        ctx.launch(FIND_TOPS[dtype, ids.dtype], blocks, THREADS, *arguments)
    else:
        memory = ctx.zeros(nbytes // 8, INT64)
        table = TABLE.pack(memory.ptr, 0, 0, cells, 0)
    verdict = verdict_for(ctx, routes, early=True)
    copies = min(places_for(ctx, routes, dtype, pool), MAX_PLACES) // (slots * width) or 1
    copy_bits = min(copies.bit_length() - 1, MAX_COPY_BITS)
    ctx.launch(
        FILL[dtype, ids.dtype, pool], blocks, THREADS, packed(routes, verdict), values, span, table,
        copy_bits, shared=slots * width * shared_cell_bytes(dtype, pool) << copy_bits,
    )  # fmt: skip
    blocks = ctx.blocks(cells, FINISH_THREADS)
    ctx.launch(
        FINISH[dtype, pool], blocks, FINISH_THREADS, table, length, base, alpha, out, verdict
    )


def share_rows(ctx: CUDAContext, routes: Routes) -> tuple[Any, int]:
    """A block to a multiprocessor, and the rows of each, which keep loads aligned."""
    _, outer, length, _, width, *_ = routes
    pieces = min(ctx.device.sm_count // outer or 1, -(-length * width // (THREADS * ROWS)))
    span = 16 * -(-min(-(-length // pieces), MAX_SPAN_ELEMENTS // width) // 16)
    pieces = -(-length // span)
    return pieces if outer == 1 else (pieces, outer), span

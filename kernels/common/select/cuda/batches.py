"""Contiguous rows, as many at a time as scratch allows."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

import opframe
from opframe import CUDAContext, Tensor

from ...sort.cuda import BITS
from .. import Rows

COPY_COLUMNS = opframe.CudaKernel("columns.cu", "copy_columns", ("uint16", "uint64"))
THREADS, TILE = 256, 4096  # as in columns.cu

# Scratch may be this much, and for long rows so many times the input.
SCRATCH_BYTES = 60 << 20
LONG_ROW, SCRATCH_PER_INPUT = 4096, 4
# Kernels number a batch's rows, and the blocks and warps that share them, in 32 bits.
MAX_BATCH_ROWS, MAX_BATCH_SIZE = 1 << 27, 1 << 36
# Up to here, reading a sector for each value takes less time than launching a copy.
MAX_STRIDED_SIZE, MAX_STRIDED_ROW = 1 << 20, 8192


class Batch(NamedTuple):
    """`x` is (outer, length, `inner`), and has so many of the call's `rows`, from `first` on."""

    x: Tensor
    first: int
    rows: int
    inner: int = 1


def view(tensor: Tensor, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
    """The memory from `offset` bytes into a tensor."""
    return Tensor(tensor.library, tensor.place, shape, dtype, tensor.owner, tensor.ptr + offset)


def scratch_allowed(x: Tensor, length: int) -> int:
    return max(SCRATCH_BYTES, SCRATCH_PER_INPUT * x.nbytes if length >= LONG_ROW else 0)


def batches(ctx: CUDAContext, x: Tensor, rows: Rows, scratch_per_row: int = 0) -> Iterator[Batch]:
    """Rows that are not contiguous are copied, each batch over the one before."""
    outer, length, inner = rows
    total, row_bytes = outer * inner, length * x.dtype.itemsize
    scratch_per_row += row_bytes if inner > 1 else 0
    fit = scratch_allowed(x, length) // scratch_per_row if scratch_per_row else total
    most = min(fit, MAX_BATCH_ROWS, MAX_BATCH_SIZE // length) or 1
    if inner == 1 and total <= most:
        yield Batch(x, 0, total)
        return
    size = -(-total // -(-total // most))
    copy = ctx.empty((size, length), x.dtype) if inner > 1 else None
    for first in range(0, total, size):
        count = min(size, total - first)
        if copy is None:
            yield Batch(view(x, first * row_bytes, (count, length), x.dtype), first, count)
            continue
        row_bits = min((min(inner, count) - 1).bit_length(), 5)
        tiles = -(-length // (TILE >> row_bits))
        blocks = tiles * -(-count // (1 << row_bits))
        arguments = x, length, inner, first, count, row_bits, tiles, copy
        ctx.launch(COPY_COLUMNS[BITS[x.dtype.itemsize]], blocks, THREADS, *arguments)
        yield Batch(copy, first, count)


def batches_for_teams(ctx: CUDAContext, x: Tensor, rows: Rows) -> Iterable[Batch]:
    """Teams read a small array where it lies."""
    if x.size <= MAX_STRIDED_SIZE and rows.length <= MAX_STRIDED_ROW:
        return [Batch(x, 0, rows.outer * rows.inner, rows.inner)]
    return batches(ctx, x, rows)

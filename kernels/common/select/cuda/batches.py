"""Contiguous rows, as many at a time as scratch allows."""

from collections.abc import Iterator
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


class Batch(NamedTuple):
    """`x` is (rows, length), and its row 0 is the call's row `first`."""

    x: Tensor
    first: int


def view(tensor: Tensor, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> Tensor:
    """The memory from `offset` bytes into a tensor."""
    return Tensor(tensor.library, tensor.place, shape, dtype, tensor.owner, tensor.ptr + offset)


def scratch_allowed(x: Tensor, length: int) -> int:
    return max(SCRATCH_BYTES, SCRATCH_PER_INPUT * x.nbytes if length >= LONG_ROW else 0)


def batches(ctx: CUDAContext, x: Tensor, rows: Rows, scratch_per_row: int = 0) -> Iterator[Batch]:
    """Rows that are not contiguous are copied, each batch over the one before."""
    outer, length, inner = rows
    count, row_bytes = outer * inner, length * x.dtype.itemsize
    scratch_per_row += row_bytes if inner > 1 else 0
    fit = scratch_allowed(x, length) // scratch_per_row if scratch_per_row else count
    most = max(min(fit, MAX_BATCH_ROWS, MAX_BATCH_SIZE // length), 1)
    size = -(-count // -(-count // most))
    copy = ctx.empty((size, length), x.dtype) if inner > 1 else None
    for first in range(0, count, size):
        shape = min(size, count - first), length
        if copy is None:
            yield Batch(view(x, first * row_bytes, shape, x.dtype), first)
            continue
        row_bits = min((min(inner, shape[0]) - 1).bit_length(), 5)
        tiles = -(-length // (TILE >> row_bits))
        blocks = tiles * -(-shape[0] // (1 << row_bits))
        arguments = x, length, inner, first, shape[0], row_bits, tiles, copy
        ctx.launch(COPY_COLUMNS[BITS[x.dtype.itemsize]], blocks, THREADS, *arguments)
        yield Batch(view(copy, 0, shape, x.dtype), first)

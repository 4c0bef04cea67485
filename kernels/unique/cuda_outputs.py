"""The outputs on the GPU, with room for a group for each NaN."""

import struct
from collections.abc import Callable
from typing import Any

import opframe
from opframe import CUDAContext, Tensor

from ..common.compact.cuda import MARK_THREADS, TILE_THREADS, new_marks
from ..common.sort.cuda import BITS, kind_of
from .cuda_elements import HAS_NAN
from .groups import Groups, Wanted

FLOAT_BITS = BITS[2], BITS[4], BITS[8]
MARK_NANS = opframe.CudaKernel("nans.cu", "mark_nans", FLOAT_BITS)
WRITE_NANS = opframe.CudaKernel("nans.cu", "write_nans", FLOAT_BITS)
INDICES = struct.Struct("Pq")  # struct Indices, in outputs.cuh
OUTPUTS = struct.Struct("PPqPqPqPi")  # struct Outputs, in outputs.cuh


def indices(array: Tensor | None) -> bytes:
    return b"" if array is None else INDICES.pack(array.ptr, array.dtype.itemsize == 8)


def new_inverse(ctx: CUDAContext, x: Tensor, wanted: Wanted) -> Tensor | None:
    return ctx.empty(x.size, wanted.dtype) if wanted.inverse else None


def write_groups(
    ctx: CUDAContext,
    x: Tensor,
    wanted: Wanted,
    keys: int,
    inverse: Tensor | None,
    first_zero: Tensor,
    box: Any,
    write: Callable[[bytes], None],
) -> Groups:
    """Have `write(outputs)` fill in the groups of so many `keys`, and then part the NaNs."""
    size, kind, nans = keys, kind_of(x.dtype), None
    if box.words[HAS_NAN]:
        nans, bits = new_marks(ctx, x.size, box), BITS[x.dtype.itemsize]
        ctx.launch(MARK_NANS[bits], nans.spans, MARK_THREADS, nans.packed, x, kind)
        size += ctx.receive(box) - 1  # A sync, for the size of the outputs.
    values = ctx.empty(size, x.dtype) if wanted.values else None
    firsts = ctx.empty(size, wanted.dtype) if wanted.firsts else None
    counts = ctx.empty(size, wanted.dtype) if wanted.counts else None
    wide = wanted.dtype.itemsize == 8
    outputs = OUTPUTS.pack(
        0 if values is None else values.ptr,
        0 if firsts is None else firsts.ptr, wide,
        0 if inverse is None else inverse.ptr, wide,
        0 if counts is None else counts.ptr, wide,
        first_zero.ptr, kind,
    )  # fmt: skip
    write(outputs)
    if nans:
        ctx.launch(WRITE_NANS[bits], nans.blocks, TILE_THREADS, nans.packed, x, keys - 1, outputs)
    return Groups(size, values, firsts, inverse, counts)

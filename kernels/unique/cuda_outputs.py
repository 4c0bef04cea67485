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


def new_groups(
    ctx: CUDAContext, x: Tensor, wanted: Wanted, size: int, inverse: Tensor | None, first_zero: int
) -> tuple[Groups, bytes]:
    """Room for so many groups, and the same as `Outputs`."""
    has_values, has_firsts, _, has_counts, dtype = wanted
    values = ctx.empty(size, x.dtype) if has_values else None
    firsts = ctx.empty(size, dtype) if has_firsts else None
    counts = ctx.empty(size, dtype) if has_counts else None
    wide = dtype.itemsize == 8
    outputs = OUTPUTS.pack(
        0 if values is None else values.ptr,
        0 if firsts is None else firsts.ptr, wide,
        0 if inverse is None else inverse.ptr, wide,
        0 if counts is None else counts.ptr, wide,
        first_zero, kind_of(x.dtype),
    )  # fmt: skip
    return Groups(size, values, firsts, inverse, counts), outputs


def trimmed(ctx: CUDAContext, groups: Groups, size: int) -> Groups:
    _, values, firsts, inverse, counts = groups
    return Groups(
        size,
        None if values is None else ctx.trim(values, size),
        None if firsts is None else ctx.trim(firsts, size),
        inverse,
        None if counts is None else ctx.trim(counts, size),
    )


def write_groups(
    ctx: CUDAContext,
    x: Tensor,
    wanted: Wanted,
    keys: int,
    inverse: Tensor | None,
    first_zero: int,
    box: Any,
    write: Callable[[bytes], None],
) -> Groups:
    """Have `write(outputs)` fill in the groups of so many `keys`, and part the NaNs if HAS_NAN."""
    if not box.words[HAS_NAN]:
        groups, outputs = new_groups(ctx, x, wanted, keys, inverse, first_zero)
        write(outputs)
        return groups
    nans, bits = new_marks(ctx, x.size, box), BITS[x.dtype.itemsize]
    ctx.launch(MARK_NANS[bits], nans.spans, MARK_THREADS, nans.packed, x, kind_of(x.dtype))
    size = keys - 1 + ctx.receive(box)  # A sync, for the size of the outputs.
    groups, outputs = new_groups(ctx, x, wanted, size, inverse, first_zero)
    write(outputs)
    ctx.launch(WRITE_NANS[bits], nans.blocks, TILE_THREADS, nans.packed, x, keys - 1, outputs)
    return groups

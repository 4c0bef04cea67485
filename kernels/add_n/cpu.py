"""Each thread sums its range block by block, with the running sums in registers or in L1."""

from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

import opframe

from ..common import half, simd
from ..common.loops import loop, subroutine
from .meta import DTYPES

# Inputs read side by side. More streams than this defeat the hardware's prefetcher.
GROUP = 8
# Elements whose running sums wait for the next group: they stay in the L1 or L2 cache.
BLOCK = 4096
# Bytes of input that are worth waking a thread for.
GRAIN_BYTES = 1 << 20
# An output this large will not be in the cache for its reader, so it is written past the cache.
MIN_STREAMED_BYTES = 1 << 23


@opframe.register_kernel("add_n", backend="cpu", dtypes=DTYPES)
def add_n(ctx: opframe.CPUContext, inputs: opframe.TensorList) -> opframe.Tensor:
    out = ctx.output()
    if not out.size:
        return out
    pointers = inputs.pointers if inputs.alike else [x.ptr for x in inputs if x.size]
    flat = out.data.reshape(-1)
    if flat.dtype.kind == "c":
        flat = flat.view(flat.real.dtype)
    streamed = flat.nbytes >= MIN_STREAMED_BYTES and out.ptr not in pointers
    grain = max(GRAIN_BYTES // (len(pointers) * flat.itemsize), simd.WIDE * simd.VECTOR_BYTES)
    addresses = np.array(pointers, np.uintp)
    ctx.parallel_for(sum_range, len(flat), addresses, flat, streamed, grain=grain)
    return out


def sum_range(start: int, stop: int, pointers: np.ndarray, out: np.ndarray, streamed: bool) -> None:
    sums = np.empty(min(BLOCK, stop - start), half.accumulator(out.dtype))
    sum_blocks(start, stop, pointers, half.view(out), sums, streamed)


@loop
def sum_blocks(
    start: int, stop: int, pointers: np.ndarray, out: np.ndarray, sums: np.ndarray, streamed: bool
) -> None:
    """An element of `out` is written after every input's has been read, so it may be one."""
    count, step = len(pointers), simd.WIDE * simd.lanes(out)
    address = int(np.intp(out.ctypes.data)) + start * out.itemsize
    head = min(start + -address % simd.VECTOR_BYTES // out.itemsize, stop)
    tail = stop - (stop - head) % step
    sum_singly(start, head, pointers, out, sums)
    for block in range(head, tail, BLOCK):
        for first in range(0, max(count - 1, 1), GROUP):
            last = min(first + GROUP, count - 1)
            for i in range(block, min(block + BLOCK, tail), step):
                if first:
                    total = simd.load_wide(sums, i - block)
                else:
                    total = simd.load_wide(array_like(out, pointers[0]), i)
                for k in range(first + 1, last + 1):
                    total = total + simd.load_wide(array_like(out, half.load(pointers, k)), i)
                if last < count - 1:
                    simd.store(sums, i - block, total)
                elif streamed:
                    simd.stream(out, i, total)
                else:
                    simd.store(out, i, total)
    sum_singly(tail, stop, pointers, out, sums)


@subroutine
def sum_singly(
    start: int, stop: int, pointers: np.ndarray, out: np.ndarray, sums: np.ndarray
) -> None:
    for k in range(len(pointers)):
        x = array_like(out, pointers[k])
        for i in range(stop - start):
            term = half.load(x, start + i)
            sums[i] = sums[i] + term if k else term
    for i in range(stop - start):
        half.store(out, start + i, sums[i])


@intrinsic
def array_like(typing: Any, like: Any, address: Any) -> Any:
    """The array at `address` with the shape and dtype of `like`. It keeps nothing alive."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(like)(context, builder, args[0])
        array.data = builder.inttoptr(args[1], array.data.type)
        array.meminfo = cgutils.get_null_value(array.meminfo.type)
        return array._getvalue()

    return like(like, numba.uintp), emit

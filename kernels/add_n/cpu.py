"""Each thread sums its range block by block, with the running sums in registers or in L1."""

from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

import opframe

from ..common import half, simd
from ..common.loops import loop

DTYPES = ("float16", "bfloat16", "float32", "float64", "int32", "int64", "complex64", "complex128")

# Inputs read side by side. More streams than this defeat the hardware's prefetcher.
GROUP = 4
# Elements whose running sums wait for the next group: they stay in the L1 or L2 cache.
BLOCK = 4096
# Bytes of input that are worth waking a thread for.
GRAIN_BYTES = 1 << 20


@opframe.register_kernel("add_n", backend="cpu", dtypes=DTYPES)
def add_n(ctx: opframe.CPUContext, inputs: opframe.TensorList) -> opframe.Tensor:
    out = ctx.output()
    if not out.size:
        return out
    pointers = inputs.pointers if inputs.alike else [x.ptr for x in inputs if x.size]
    flat = out.data.reshape(-1)
    if flat.dtype.kind == "c":
        flat = flat.view(flat.real.dtype)
    grain = max(GRAIN_BYTES // (len(pointers) * flat.itemsize), simd.VECTOR_BYTES)
    ctx.parallel_for(sum_range, len(flat), np.array(pointers, np.uintp), flat, grain=grain)
    return out


def sum_range(start: int, stop: int, pointers: np.ndarray, out: np.ndarray) -> None:
    sums = np.empty(min(BLOCK, stop - start), half.accumulator(out.dtype))
    sum_blocks(start, stop, pointers, half.view(out), sums)


@loop
def sum_blocks(
    start: int, stop: int, pointers: np.ndarray, out: np.ndarray, sums: np.ndarray
) -> None:
    """An element of `out` is written after every input's has been read, so it may be one."""
    count, lanes = len(pointers), simd.lanes(out)
    tail = stop - (stop - start) % lanes
    for block in range(start, tail, BLOCK):
        for first in range(0, max(count - 1, 1), GROUP):
            last = min(first + GROUP, count - 1)
            for i in range(block, min(block + BLOCK, tail), lanes):
                if first:
                    total = simd.load(sums, i - block)
                else:
                    total = simd.load(array_like(out, pointers[0]), i)
                for k in range(first + 1, last + 1):
                    total = total + simd.load(array_like(out, half.load(pointers, k)), i)
                if last == count - 1:
                    simd.store(out, i, total)
                else:
                    simd.store(sums, i - block, total)
    for k in range(count):
        x = array_like(out, pointers[k])
        for i in range(tail, stop):
            sums[i - tail] = sums[i - tail] + half.load(x, i) if k else half.load(x, i)
    for i in range(tail, stop):
        half.store(out, i, sums[i - tail])


@intrinsic
def array_like(typing: Any, like: Any, address: Any) -> Any:
    """The array at `address` with the shape and dtype of `like`. It keeps nothing alive."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(like)(context, builder, args[0])
        array.data = builder.inttoptr(args[1], array.data.type)
        array.meminfo = cgutils.get_null_value(array.meminfo.type)
        return array._getvalue()

    return like(like, numba.uintp), emit

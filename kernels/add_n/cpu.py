"""Each thread sums its range block by block, with the running sums in registers or in L1."""

from array import array
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

import opframe
from opframe import half

from ..common import simd
from ..common.dtypes import SUMMABLE
from ..common.loops import loop, subroutine

# Inputs read side by side. More streams than this defeat the hardware's prefetcher.
GROUP = 4
# How far ahead each is fetched: the hardware does not look across the end of a page.
AHEAD_BYTES = 512
# Elements whose running sums wait for the next group: they stay in the L1 or L2 cache.
BLOCK = 4096
# The same for bools, where each step is a call of NumPy.
BOOL_BLOCK = 1 << 17
# Bytes of input that are worth waking a thread for.
GRAIN_BYTES = 1 << 19
# A call that moves this much pushes its own output out of the cache, so it writes past the cache.
MIN_STREAMED_BYTES = 24 << 20
# However many inputs there are, a thread gets a few wide vectors of each.
MIN_RANGE_BYTES = 1 << 10
# Only addresses are passed to the loop, with an empty array that stands for their type.
# Integers wrap, so their sign does not matter.
LIKE = {
    dtype: half.view(np.empty(0, f"i{dtype.itemsize}" if dtype.kind == "u" else dtype).real.copy())
    for dtype in map(np.dtype, SUMMABLE)
}


@opframe.register_kernel("add_n", backend="cpu", dtypes=SUMMABLE)
def add_n(ctx: opframe.CPUContext, inputs: opframe.TensorList) -> opframe.Tensor:
    out = ctx.output()
    if not out.size:
        return out
    if out.dtype.kind == "b":
        flags = [x.data.ravel() for x in inputs if x.size]
        grain = GRAIN_BYTES // len(flags) + MIN_RANGE_BYTES
        ctx.parallel_for(any_in_range, out.size, flags, out.data.ravel(), grain=grain)
        return out
    pointers = inputs.pointers if inputs.alike else [x.ptr for x in inputs if x.size]
    like, nbytes, target = LIKE[out.dtype], out.nbytes, out.ptr
    streamed = (len(pointers) + 1) * nbytes >= MIN_STREAMED_BYTES and target not in pointers
    grain = (GRAIN_BYTES // len(pointers) + MIN_RANGE_BYTES) // like.itemsize
    arguments = array("Q", pointers), target, like, streamed
    ctx.parallel_for(sum_range, nbytes // like.itemsize, *arguments, grain=grain)
    return out


def any_in_range(start: int, stop: int, flags: list[np.ndarray], out: np.ndarray) -> None:
    """A sum of bools is true if any is. `out` may be one of them."""
    for first in range(start, stop, BOOL_BLOCK):
        block = slice(first, min(first + BOOL_BLOCK, stop))
        found = flags[0][block] | flags[-1][block]
        for x in flags[1:-1]:
            found |= x[block]
        out[block] = found


@loop
def sum_range(
    start: int, stop: int, pointers: array, target: int, like: np.ndarray, streamed: bool
) -> None:
    """An element of `out` is written after every input's has been read, so it may be one."""
    out = array_at(target, stop, like)
    count, step = len(pointers), simd.WIDE * simd.lanes(out)
    sums = simd.scratch(out, BLOCK)
    address = target + start * out.itemsize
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
                    total = read(array_at(pointers[0], stop, like), i)
                for k in range(first + 1, last + 1):
                    total = total + read(array_at(half.load(pointers, k), stop, like), i)
                if last < count - 1:
                    simd.store(sums, i - block, total)
                elif streamed:
                    simd.stream(out, i, total)
                else:
                    simd.store(out, i, total)
    sum_singly(tail, stop, pointers, out, sums)


@subroutine
def read(x: np.ndarray, i: int) -> Any:
    for line in range(0, simd.WIDE * simd.lanes(x), simd.VECTOR_BYTES // simd.itemsize(x)):
        simd.prefetch(x, i + line + AHEAD_BYTES // simd.itemsize(x))
    return simd.load_wide(x, i)


@subroutine
def sum_singly(start: int, stop: int, pointers: array, out: np.ndarray, sums: np.ndarray) -> None:
    for k in range(len(pointers)):
        x = array_at(pointers[k], stop, out)
        for i in range(stop - start):
            term = half.load(x, start + i)
            sums[i] = sums[i] + term if k else term
    for i in range(stop - start):
        half.store(out, start + i, sums[i])


@intrinsic
def array_at(typing: Any, address: Any, size: Any, like: Any) -> Any:
    """The array of `size` elements at `address`, with the dtype of `like`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fields = cgutils.alloca_once_value(builder, args[2])
        made = context.make_array(like)(context, builder, ref=fields)
        made.data = builder.inttoptr(args[0], made.data.type)
        made.meminfo, made.parent = made.meminfo.type(None), made.parent.type(None)  # No owner.
        made.nitems, made.shape = args[1], cgutils.pack_array(builder, [args[1]])
        return builder.load(fields)

    return like(numba.uintp, numba.intp, like), emit

"""`v // size == shard_id` is a range test and `v % size` a subtraction: nothing is divided."""

import numpy as np

import opframe

from ..common import simd
from ..common.dtypes import INTEGERS
from ..common.ids import naming
from ..common.loops import loop
from .meta import OUT_OF_RANGE, shard_of

# Elements that are worth waking a thread for.
GRAIN = 1 << 17


@opframe.register_kernel("shard_index", backend="cpu", dtypes=INTEGERS)
def shard_index(
    ctx: opframe.CPUContext,
    input: opframe.Tensor,
    index_num: int,
    nshards: int,
    shard_id: int,
    ignore_value: int,
) -> opframe.Tensor:
    out, x = ctx.output(), input.data.ravel()
    arguments = x, out.data.ravel(), *shard_of(x.dtype, index_num, nshards, shard_id), ignore_value
    for bad in ctx.parallel_for(shard_range, input.size, *arguments, grain=GRAIN):
        if bad:
            ctx.report(naming(OUT_OF_RANGE, x.dtype), bad, index_num)
    return out


@loop
def shard_range(
    start: int,
    stop: int,
    x: np.ndarray,
    out: np.ndarray,
    first: int,
    size: int,
    limit: int,
    ignore_value: int,
) -> int:
    """Give a value outside [0, limit), or 0 if there is none. `out` may be `x`."""
    # Inclusive bounds, which a vector's lanes can hold.
    last, highest = first + size - 1, limit - 1
    lanes, bad, i = simd.lanes(out), 0, start
    while i < stop:
        while i + lanes <= stop:
            values = simd.load_as(out, x, i)
            if simd.bitmask(simd.unsigned(values) > highest):
                break
            local = values - first
            ours = simd.where(simd.unsigned(local) <= last - first, local, ignore_value)
            simd.store(out, i, ours if size else simd.full(out, ignore_value))
            i += lanes
        # The tail, or a vector that holds a bad value.
        for j in range(i, min(i + lanes, stop)):
            value = int(np.int64(x[j]))
            if not bad and not 0 <= value <= highest:
                bad = value
            out[j] = value - first if first <= value <= last else ignore_value
        i += lanes
    return bad

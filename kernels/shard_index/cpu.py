"""`v // size == shard_id` is a range test and `v % size` a subtraction: nothing is divided."""

import numpy as np

import opframe

from ..common import simd
from ..common.dtypes import INTEGERS
from ..common.ids import ID_LIMITS, naming
from ..common.loops import loop
from .meta import OUT_OF_RANGE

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
    # Inclusive bounds, which the dtype can hold. The attributes may reach past it, but no id does.
    size, highest = -(-index_num // nshards), min(index_num, ID_LIMITS[x.dtype]) - 1
    first, last = shard_id * size, min(shard_id * size + size - 1, highest)
    if first > highest:
        first, last = 0, -1
    arguments = x, out.data.ravel(), first, last, highest, ignore_value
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
    last: int,
    highest: int,
    ignore_value: int,
) -> int:
    """Give a value outside [0, highest], or 0 if there is none. `out` may be `x`."""
    lanes, bad, i = simd.lanes(out), 0, start
    while i < stop:
        while i + lanes <= stop:
            values = simd.load_as(out, x, i)
            if simd.bitmask(simd.unsigned(values) > highest):
                break
            local = values - first
            ours = simd.where(simd.unsigned(local) <= last - first, local, ignore_value)
            simd.store(out, i, ours if last >= 0 else simd.full(out, ignore_value))
            i += lanes
        # The tail, or a vector that holds a bad value.
        for j in range(i, min(i + lanes, stop)):
            value = np.int64(x[j])
            if not bad and not 0 <= value <= highest:
                bad = value
            out[j] = value - first if first <= value <= last else ignore_value
        i += lanes
    return bad

import numpy as np

import opframe
from opframe import half

from ..common.dtypes import FLOATS
from ..common.loops import loop

# Fewer tokens than this take less time than waking a thread.
MIN_TOKENS_PER_THREAD = 1 << 16


@opframe.register_kernel("random_routing", backend="cpu", dtypes=FLOATS)
def random_routing(
    ctx: opframe.CPUContext,
    prob: opframe.Tensor,
    topk_value: opframe.Tensor,
    topk_idx: opframe.Tensor,
) -> opframe.Tensor:
    out = ctx.output()
    arrays = (half.view(tensor.data.reshape(-1)) for tensor in (prob, topk_value, topk_idx, out))
    ctx.parallel_for(_drop, prob.size, *arrays, grain=MIN_TOKENS_PER_THREAD)
    return out


@loop
def _drop(
    start: int, stop: int, prob: np.ndarray, gates: np.ndarray, ids: np.ndarray, out: np.ndarray
) -> None:
    for i in range(start, stop):
        gate, second = half.load(gates, 2 * i + 1), np.int64(ids[2 * i + 1])
        out[2 * i] = ids[2 * i]
        out[2 * i + 1] = -1 if gate + gate < half.load(prob, i) else second

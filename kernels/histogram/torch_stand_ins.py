import math
from typing import Any

import torch
from torch import Tensor

import opframe

from ..common.torch_rules import FLOATS, INTEGERS, Saving, by_size, require, require_dtype

CUDA_DTYPES = INTEGERS | {torch.float32, torch.float64}
# Our bounds are float64, which holds every integer up to this.
EXACT = 2**53


def histc(op: Any, x: Tensor, bins: int, low: float, high: float) -> Tensor:
    require_dtype(x, CUDA_DTYPES if x.is_cuda else FLOATS)
    if x.dtype in INTEGERS:
        least = -EXACT if x.dtype.is_signed else 0
        require(least <= low <= high <= EXACT, "the range is reversed, or too wide for the dtype")
        low, high = int(low), int(high)
    elif x.element_size() == 2:  # torch counts a value that is a bound, rounded.
        low, high = torch.tensor([low, high], dtype=x.dtype, device="cpu").tolist()
    if low == high and x.numel():
        # The data's range, which torch waits for too. Ours would pass over a NaN that it refuses.
        low, high = torch.stack(torch.aminmax(x)).tolist()
        require(x.dtype in FLOATS or -EXACT <= low <= high <= EXACT, "the range is too wide")
        if low == high:
            require(x.dtype.is_signed or low > 0, "the range is too wide for the dtype")
            low, high = low - 1, high + 1
    require(math.isfinite(low) and math.isfinite(high), "the range is not finite")
    return op.unchecked(x, None, bins, float(low), float(high)).to(x.dtype)


STAND_INS = [
    opframe.StandIn(
        ["aten::histc", "aten::histc.out"], histc, by_size(Saving(-130, 10_000), Saving(-40, 6))
    )
]

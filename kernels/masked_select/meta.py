"""The shapes of the outputs of masked_select and its gradient."""

import functools
import itertools
from typing import Any

import opframe

from ..common.gradient import check_like

BAD_COUNT = "out_grad has {1} elements, but mask selects {0}"


def masked_select(x: opframe.TensorMeta, mask: opframe.TensorMeta) -> opframe.TensorMeta:
    broadcast(x.shape, mask.shape)
    return opframe.TensorMeta((None,), x.dtype)


def masked_select_grad(
    x: opframe.TensorMeta, mask: opframe.TensorMeta, out_grad: opframe.TensorMeta
) -> opframe.TensorMeta:
    check_like("out_grad", out_grad, masked_select(x, mask))
    return x


def broadcast(x: tuple[Any, ...], mask: tuple[Any, ...]) -> tuple[Any, ...]:
    whole = []
    for a, b in itertools.zip_longest(reversed(x), reversed(mask), fillvalue=1):
        if a != b and a != 1 and b != 1:
            raise ValueError(f"mask must broadcast with x of shape {x}, got shape {mask}")
        whole.append(b if a == 1 else a)
    return tuple(reversed(whole))


# For kernels, whose sizes are plain numbers.
whole_shape = functools.lru_cache(maxsize=256)(broadcast)

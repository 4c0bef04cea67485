"""An op's `autocast` entry. As in torch, float64 is left as it is."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from ...dispatch.namespace import leaves
from ...registry.op import Op

DEVICES = ("cpu", "cuda")
CASTABLE = (torch.float16, torch.bfloat16, torch.float32)


def is_eligible(array: Any) -> bool:
    if not isinstance(array, torch.Tensor) or array.dtype not in CASTABLE:
        return False
    return array.device.type in DEVICES and torch.is_autocast_enabled(array.device.type)


def wanted_dtype(op: Op, arrays: Sequence[Any]) -> Any:
    """What the op's eligible inputs become, or None if autocast has no say in the call."""
    eligible = list(filter(is_eligible, leaves(arrays)))
    if not eligible or op.autocast is None:
        return None
    if op.autocast == "lower":
        return torch.get_autocast_dtype(eligible[0].device.type)
    dtypes = {array.dtype for array in eligible}
    if op.autocast == "float32":
        dtypes.add(torch.float32)
    return functools.reduce(torch.promote_types, dtypes) if len(dtypes) > 1 else None


def cast(op: Op, arrays: Sequence[Any]) -> list[Any]:
    dtype = wanted_dtype(op, arrays)

    def one(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return list(map(one, value))
        return value.to(dtype) if is_eligible(value) else value

    return list(arrays if dtype is None else map(one, arrays))

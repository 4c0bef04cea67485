"""The tensors that a call writes to. Whatever is unusual about one is left for torch to judge."""

from collections.abc import Sequence
from typing import Any

import torch


def check_apart(target: Any, others: Sequence[Any]) -> None:
    storage = target.untyped_storage()
    for other in others:
        if isinstance(other, torch.Tensor) and other.untyped_storage() is storage:
            raise NotImplementedError("the tensor to write shares memory with another argument")
    if not target.is_contiguous() and 0 in target.stride():
        raise NotImplementedError("the tensor to write is expanded")


def fill(outs: Sequence[Any], results: Any) -> Any:
    """Copy results to `out=`. As in torch, one that is empty takes its result's layout."""
    pairs = list(zip(outs, results if len(outs) > 1 else [results], strict=True))
    for out, result in pairs:
        alike = out.dtype == result.dtype and out.device == result.device
        if not alike or (out.numel() and out.shape != result.shape):
            raise NotImplementedError("out= has another dtype, device or shape than the result")
    for out, result in pairs:
        if out.shape != result.shape:
            out.resize_(result.shape).as_strided_(result.shape, result.stride())
        out.copy_(result)
    return tuple(outs) if len(outs) > 1 else outs[0]

"""torch, as the rules for batching and derivatives see it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from ...core.first_use import imported
from ...dispatch.namespace import Namespace, size_advice
from ...registry.op import Op
from .arrays import TO_TORCH


class TorchNamespace(Namespace):
    module = torch
    moveaxis = staticmethod(torch.movedim)  # Under that name, vmap has a rule for it.

    def astype(self, array: Any, dtype: Any) -> Any:
        return array.to(TO_TORCH[dtype] if isinstance(dtype, np.dtype) else dtype)

    def positions(self, count: int, like: Any) -> Any:
        return torch.arange(count, device=like.device)

    def take_along_axis(self, array: Any, indices: Any, axis: int) -> Any:
        return torch.take_along_dim(array, indices, axis)

    def stop_gradient(self, array: Any) -> Any:
        return array.detach()

    def bind(self, op: Op, given: dict[str, Any]) -> tuple[Sequence[Any], Any]:
        return imported("opframe.interop.torch.fake").bind(op, given)

    def call(self, op: Op, arrays: Sequence[Any], attrs: Any) -> Any:
        return imported("opframe.interop.torch.operators").call(op, arrays, attrs)

    def loop(self, function: Callable[..., list[Any]], arrays: Sequence[Any]) -> list[Any]:
        outputs = list(zip(*map(function, *(array.unbind() for array in arrays)), strict=True))
        for first, *others in outputs:
            for other in (other for other in others if other.shape != first.shape):
                raise ValueError(
                    f"under vmap each example must give one shape, but two give "
                    f"{tuple(first.shape)} and {tuple(other.shape)}; "
                    + size_advice(self.op, "use a loop")
                )
        return [torch.stack(parts) for parts in outputs]

    def vjp(self, function: Callable[..., list[Any]], arrays: Sequence[Any]) -> Any:
        # A saved tensor may still be wrapped for a transform that has ended. A view of it is not.
        return torch.func.vjp(function, *(array.view_as(array) for array in arrays))

    def empty_batch(self, meta: Any, like: Any) -> Any:
        return like.new_zeros((0, *meta.shape), dtype=TO_TORCH[meta.dtype])

"""A call on plain tensors, while something of torch's watches or changes every operator."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ...core.first_use import imported
from ...dispatch.executor import execute
from ...dispatch.namespace import leaves, outputs_of, result_of
from ...registry.op import Op
from . import autocast
from .internals import in_dispatch_mode, in_profiler, in_transform, profiled


def find(op: Op, arrays: Sequence[Any]) -> Callable[..., Any] | None:
    if in_transform() or in_dispatch_mode():
        return as_operator
    if op.autocast and autocast.wanted_dtype(op, arrays) is not None:
        return with_autocast
    if in_profiler():
        tensors = (x for x in leaves(arrays) if isinstance(x, torch.Tensor))
        # A call that autograd records comes back here from inside its node.
        if not (torch.is_grad_enabled() and any(x.requires_grad for x in tensors)):
            return with_profiler
    return None


def as_operator(op: Op, arrays: Sequence[Any], attrs: Any, out: Any) -> Any:
    result = imported("opframe.interop.torch.operators").call(op, arrays, attrs)
    if out is None:
        return result
    outputs, targets = outputs_of(op, result), out if isinstance(out, (tuple, list)) else [out]
    if len(targets) != len(outputs):
        raise TypeError(f"out must have one array or None for each of {op.output_names}")
    for target, output in zip(targets, outputs, strict=True):
        wanted = getattr(output, "dtype", None), getattr(output, "shape", None)
        if target is not None and (target.dtype, target.shape) != wanted:
            raise ValueError(f"out must have {wanted}, got {(target.dtype, target.shape)}")
    pairs = zip(targets, outputs, strict=True)
    return result_of(op, [y if target is None else target.copy_(y) for target, y in pairs])


def with_autocast(op: Op, arrays: Sequence[Any], attrs: Any, out: Any) -> Any:
    """As in torch, a call with `out=` is not cast."""
    arrays = arrays if out is not None else autocast.cast(op, arrays)
    if in_profiler():
        return with_profiler(op, arrays, attrs, out)
    return execute(op, arrays, attrs, out, seen=True)


def with_profiler(op: Op, arrays: Sequence[Any], attrs: Any, out: Any) -> Any:
    with profiled(f"opframe::{op.name}"):
        return execute(op, arrays, attrs, out, seen=True)

"""A call's outputs: from what its kernel returned to the caller's arrays, or into `out=`."""

import functools
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from ..core.errors import BackendError
from ..core.library import held_as, wrap
from ..core.memory import identical, overlap, overlaps_itself
from ..core.tensor import Tensor
from ..registry.op import Op
from .context import DeviceContext
from .inputs import about, check_place, each_tensor
from .plan import Plan, split

# These are wrapped by copying them, so a result written there would be lost.
NO_MEMORY = (list, tuple, range, int, float, complex, np.generic)


@functools.lru_cache(maxsize=1024)
def fits(shape: tuple[int, ...], wanted: tuple[int | None, ...]) -> bool:
    if len(shape) != len(wanted):
        return False
    return shape == wanted or all(size in (None, shape[axis]) for axis, size in enumerate(wanted))


def checked(ctx: DeviceContext, name: str, result: Any, meta: Any) -> Tensor:
    """What a kernel returned for an output, provided it is what the meta function promised."""
    try:
        tensor = result if type(result) is Tensor else wrap(result)
    except (TypeError, ValueError) as error:
        raise BackendError(f"{ctx.plan.name}: the kernel's {name} {error}") from None
    shape, dtype = meta
    if tensor.place is not ctx.place or tensor.dtype != dtype or not fits(tensor.shape, shape):
        raise BackendError(
            f"{ctx.plan.name}: the kernel's {name} is {tensor.dtype} of shape {tensor.shape} on "
            f"{tensor.place}, but the meta function gave {dtype} of shape {shape} on {ctx.place}"
        )
    return tensor


def deliver(ctx: DeviceContext, name: str, result: Any, meta: Any) -> Any:
    """One output as the caller's kind of array."""
    plan = ctx.plan
    if type(result) is Tensor and result.library is plan.library and result.place is plan.place:
        if (result.shape, result.dtype) == meta:
            return plan.caller.unwrap(result)
        if type(meta) is tuple and result.dtype is meta[1] and fits(result.shape, meta[0]):
            return plan.caller.unwrap(result)
    if meta is None:  # An optional output that this call does not have.
        return None
    if type(meta) is list:
        if not isinstance(result, Sequence) or len(result) != len(meta):
            raise BackendError(f"{plan.name}: the kernel's {name} must be {len(meta)} arrays")
        return [deliver(ctx, name, *pair) for pair in zip(result, meta, strict=True)]
    tensor = checked(ctx, name, result, meta)
    if tensor.library is not plan.library:  # The kernel allocated it with NumPy or CuPy.
        tensor = ctx.contiguous(tensor)
    return plan.caller.unwrap(tensor)


def deliver_all(ctx: DeviceContext, op: Op, results: Any) -> Any:
    """What a call returns: its one output, or a named tuple of them."""
    if op.single_output:
        return deliver(ctx, op.output_names[0], results, ctx.plan.metas[0])
    results = split(op, results, "kernel")
    return op.named(map(deliver, repeat(ctx), op.output_names, results, ctx.plan.metas))


def copy_into(ctx: DeviceContext, name: str, result: Any, target: Any) -> None:
    """Put an output in memory that is apart from the inputs', unless the kernel wrote it there."""
    if type(target) is list:
        if not isinstance(result, Sequence) or len(result) != len(target):
            raise BackendError(f"{ctx.plan.name}: the kernel's {name} must be {len(target)} arrays")
        for pair in zip(result, target, strict=True):
            copy_into(ctx, name, *pair)
    elif target is not None and result is not target:
        source = checked(ctx, name, result, (target.shape, target.dtype))
        if target.size and not identical(target, source):
            ctx.copy(target, source)


def as_rows(result: Any) -> tuple[Any, ...]:
    """An output that the caller asked for as a tuple, along its first axis."""
    if isinstance(result, Tensor):
        return tuple(held_as(row, result.dtype) for row in result.data)
    return tuple(result[row] for row in range(result.shape[0]))


class Destinations:
    """The arrays given as `out=`, checked against the outputs and against the inputs' memory."""

    def __init__(self, op: Op, out: Any, plan: Plan, inputs: list[Any]) -> None:
        several, metas = isinstance(out, (tuple, list)), plan.metas
        self.arrays = list(out) if several else [out]
        if len(self.arrays) != len(metas):
            raise TypeError(
                f"out must have one array or None for each of ({', '.join(op.entry.outputs)}), "
                f"got {len(self.arrays)}"
            )
        self.tensors: dict[int, Tensor] = {}
        # Those that the kernel may write itself; the others get a copy of its result.
        self.direct: dict[int, Tensor] = {}
        sources: list[Tensor] = []
        for value in filter(None, inputs):
            sources += (value,) if isinstance(value, Tensor) else value
        for index, (array, meta) in enumerate(zip(self.arrays, metas, strict=True)):
            if array is None:
                continue
            name = f"out[{index}]" if several else "out"
            tensor = writable_tensor(name, array, meta)
            check_place(name, tensor, "the call", plan.place)
            if self.tensors and any(overlap(tensor, other) for other in self.tensors.values()):
                raise ValueError(f"{name} overlaps another array of out")
            aliased = False
            for source in sources:
                if overlap(tensor, source):
                    if not identical(tensor, source):
                        named = each_tensor(op, inputs, every=True)
                        source_name = next(label for _, label, x in named if x is source)
                        raise ValueError(
                            f"{name} partly overlaps {source_name}; it must be either that very "
                            "array or apart from it"
                        )
                    aliased = True
            self.tensors[index] = tensor
            if tensor.byte_strides is None and (not aliased or "inplace" in op.entry.tags):
                self.direct[index] = tensor

    def attach(self, ctx: DeviceContext) -> None:
        ctx.targets = self.direct
        for tensor in self.tensors.values():
            tensor.library.mark_written(tensor)

    def deliver(self, ctx: DeviceContext, op: Op, results: Any) -> Any:
        """What the call returns: the `out=` arrays, and new ones for the other outputs."""
        outputs = [
            self.fill(ctx, index, op.output_names[index], result)
            if index in self.tensors
            else deliver(ctx, op.output_names[index], result, ctx.plan.metas[index])
            for index, result in enumerate(split(op, results, "kernel"))
        ]
        return outputs[0] if op.single_output else op.named(outputs)

    def fill(self, ctx: DeviceContext, index: int, name: str, result: Any) -> Any:
        """Put a result in its `out=` array, unless the kernel wrote it there."""
        target = self.tensors[index]
        if result is not target:
            source = checked(ctx, name, result, ctx.plan.metas[index])
            if source.shape != target.shape:
                raise ValueError(f"out must have the shape {source.shape}, got {target.shape}")
            if not identical(target, source):
                ctx.copy(target, ctx.contiguous(source) if overlap(target, source) else source)
        return self.arrays[index]


def writable_tensor(name: str, array: Any, meta: Any) -> Tensor:
    if meta is None or isinstance(meta, list):
        raise TypeError(f"{name} must be None, as that output is not one array in this call")
    try:
        if isinstance(array, NO_MEMORY):
            raise TypeError(f"must be an array, got {type(array).__name__}")
        tensor = wrap(array)
    except (TypeError, ValueError) as error:
        raise about(name, error) from None
    if not tensor.library.writable(tensor):
        raise ValueError(f"{name} is read-only; pass a writable array, or use the result")
    if tensor.tracked:
        raise ValueError(f"{name} requires a gradient, which out= cannot record; use the result")
    shape, dtype = meta
    if tensor.dtype != dtype:
        raise TypeError(f"{name} must have the dtype {dtype}, got {tensor.dtype}")
    if not fits(tensor.shape, shape):
        raise ValueError(f"{name} must have the shape {shape}, got {tensor.shape}")
    if overlaps_itself(tensor):
        raise ValueError(f"{name} has elements that share memory, as a broadcast view does")
    return tensor

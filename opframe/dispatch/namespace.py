"""What rules for batching and derivatives compute with, so that each serves torch and JAX."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from ..core.dtypes import as_dtype
from ..core.place import CPU
from ..core.tensor import ShapeOnlyTensor
from ..registry.lookup import linked
from ..registry.op import Op
from .inputs import LISTS
from .plan import infer


class Namespace:
    """The `xp` of an op's `batch` and `tangent` functions: `torch` or `jax.numpy`, and a few more.

    Its methods down to `stop_gradient` are for users, and mean the same in both libraries.
    """

    module: ClassVar[Any]

    def __init__(self, op: Op) -> None:
        self.op = op

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module, name)

    def run(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """`opframe.run`, which a built-in's rule may use on a built-in whose name is taken."""
        op = self.op if name == self.op.name else linked(self.op, name)
        return self.call(
            op, *self.bind(op, dict(zip(op.schema.names, args, strict=False), **kwargs))
        )

    def astype(self, array: Any, dtype: Any) -> Any:
        raise NotImplementedError

    def positions(self, count: int, like: Any) -> Any:
        """0 to `count - 1`, in the library's usual integers, on the device of `like`."""
        raise NotImplementedError

    def take_along_axis(self, array: Any, indices: Any, axis: int) -> Any:
        raise NotImplementedError

    def stop_gradient(self, array: Any) -> Any:
        raise NotImplementedError

    def bind(self, op: Op, given: dict[str, Any]) -> tuple[Sequence[Any], Any]:
        return op.schema.bind((), given)[:2]

    def outlines(self, arrays: Sequence[Any]) -> list[Any]:
        """The op's inputs, in the dtypes that its kernel will get."""
        return each(lambda array: outline(array.shape, array.dtype), arrays)

    def call(self, op: Op, arrays: Sequence[Any], attrs: Any) -> Any:
        """Run an op on bound arguments, in a way that the library's transforms can follow."""
        raise NotImplementedError

    def loop(self, function: Callable[..., list[Any]], arrays: Sequence[Any]) -> list[Any]:
        """A function's results for each of the arrays' first axis, stacked. It is not empty."""
        raise NotImplementedError

    def vjp(self, function: Callable[..., list[Any]], arrays: Sequence[Any]) -> Any:
        """A function's results, and the function from their gradients to those of `arrays`."""
        raise NotImplementedError

    def empty_batch(self, meta: Any, like: Any) -> Any:
        """An array of no examples of this shape and dtype."""
        raise NotImplementedError


def each(function: Callable[..., Any], value: Any, *others: Any) -> Any:
    """Apply a function to the arrays of an input or an output, or of all of a call's."""
    if isinstance(value, LISTS):
        return [each(function, *items) for items in zip(value, *others, strict=True)]
    return None if value is None else function(value, *others)


def leaves(value: Any) -> list[Any]:
    """What `each` visits."""
    found: list[Any] = []
    each(found.append, value)
    return found


def with_leaves(value: Any, new: Sequence[Any]) -> Any:
    """`value`, with others in place of its `leaves`."""
    items = iter(new)
    return each(lambda _: next(items), value)


def converted(op: Op, function: Callable[[Any], Any], arrays: Sequence[Any]) -> list[Any]:
    """Inputs as a caller gave them, in which a list may be one array, with each array converted."""

    def one(value: Any, is_list: bool) -> Any:
        if is_list:
            return list(map(function, value if isinstance(value, LISTS) else [value]))
        return function(value)

    pairs = zip(op.inputs, arrays, strict=True)
    return [None if value is None else one(value, spec.is_list) for spec, value in pairs]


def outputs_of(op: Op, result: Any) -> list[Any]:
    return [result] if op.single_output else list(result)


def result_of(op: Op, outputs: Sequence[Any]) -> Any:
    return outputs[0] if op.single_output else op.named(outputs)


def outline(shape: Sequence[Any], dtype: Any) -> ShapeOnlyTensor:
    known = dtype if isinstance(dtype, np.dtype) else as_dtype(dtype)
    return ShapeOnlyTensor(None, CPU, tuple(shape), known, None, 0)


def output_metas(op: Op, inputs: Sequence[Any], attrs: dict[str, Any]) -> list[Any]:
    """What the meta function gives for inputs that are `outline`s."""
    return list(infer(op, list(inputs), [attrs[name] for name in op.attr_names]))


def has_unknown_size(metas: Sequence[Any]) -> bool:
    return any(size is None for meta in leaves(metas) for size in meta.shape)


def size_advice(op: Op, otherwise: str) -> str:
    """How to fix the size of a result that depends on the data."""
    return f"give {op.entry.size}=" if op.entry.size else f"no argument fixes it, so {otherwise}"

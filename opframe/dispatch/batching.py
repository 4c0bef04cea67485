"""An op under `vmap`, in any library: by its `batch` entry, by its `batch` function, or by a loop.

The entry says where the inputs take a batch. The meta function then tells where the outputs have
it: in the axis that grows when the batch does.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, cast

from ..registry.op import Op
from .namespace import (
    Namespace,
    each,
    has_unknown_size,
    leaves,
    outline,
    output_metas,
    outputs_of,
    size_advice,
    with_leaves,
)

# In place of an axis, for an output whose shape does not follow the inputs'.
NOWHERE = -1


def each_own(op: Op, function: Callable[..., Any], *inputs: Sequence[Any]) -> list[Any]:
    """`each` for the inputs that hold the examples. Those that are `shared` stay as they are."""
    shared = op.entry.batch.shared if op.entry.batch else ()
    return [
        values[0] if spec.name in shared else each(function, *values)
        for spec, *values in zip(op.inputs, *inputs, strict=True)
    ]


def own_arrays(op: Op, inputs: Sequence[Any]) -> list[Any]:
    found: list[Any] = []
    each_own(op, found.append, inputs)
    return found


def grown_axes(op: Op, before: list[Any], after: list[Any], attrs: Any) -> list[Any] | None:
    """For each output, the axis that differs between two calls. None if one is not valid."""

    def grown(first: Any, second: Any) -> int:
        sizes = enumerate(zip(first.shape, second.shape, strict=True))
        (axis,) = [axis for axis, (old, new) in sizes if old != new] or [NOWHERE]
        return axis

    try:
        return each(grown, output_metas(op, before, attrs), output_metas(op, after, attrs))
    except ValueError:
        return None


def has_rule(op: Op, metas: Sequence[Any]) -> bool:
    """Whether the entry applies. A size from the data is one for all only if it is shared data."""
    return op.entry.batch is not None and bool(op.entry.batch.shared or not has_unknown_size(metas))


class Layout:
    """Where an op's `batch` entry puts examples of some rank, and its attributes for them."""

    def __init__(self, op: Op, attrs: dict[str, Any], rank: int) -> None:
        self.rule = cast(Any, op.entry.batch)
        self.attrs, self.flat = dict(attrs), False
        name = self.rule.axis
        if not isinstance(name, str):
            return
        axis, declared = attrs[name], op.entry.attrs.get(name)
        if self.rule.flattens and axis is None:
            self.flat = declared is None or "list" not in declared.type
            self.attrs[name] = 1 if self.flat else list(range(1, rank + 1))
        elif isinstance(axis, (list, tuple)):
            self.attrs[name] = [one + 1 if one >= 0 else one for one in axis]
        elif axis is not None:
            self.attrs[name] = axis + 1 if axis >= 0 else axis

    def position(self, rank: int) -> int:
        if self.rule.rows is not None:
            return self.rule.rows % rank
        return max(self.rule.axis + 1, 0) if isinstance(self.rule.axis, int) else 0

    def shape(self, example: Sequence[Any], count: int) -> tuple[Any, ...]:
        sizes, at = [prod(example)] if self.flat else list(example), self.position(len(example))
        if self.rule.rows is None:
            sizes.insert(at, count)
        else:
            sizes[at] *= count
        return tuple(sizes)


class BatchedCall:
    """A call of `xp.op` on `count` examples. `axes` has, for each array, their axis or None."""

    def __init__(
        self, xp: Namespace, arrays: Sequence[Any], axes: Sequence[Any], attrs: Any, count: int
    ) -> None:
        self.xp, self.op, self.attrs, self.count = xp, xp.op, attrs, count
        self.arrays = each(lambda x, at: x if at is None else xp.moveaxis(x, at, 0), arrays, axes)
        self.batched = each(lambda _, at: at is not None, arrays, axes)
        whole = xp.outlines(self.arrays)
        self.example = each(lambda x, n: outline(x.shape[n:], x.dtype), whole, self.batched)
        # This also puts any fault of the call in terms of one example.
        self.metas = output_metas(self.op, self.example, attrs)

    def run(self) -> list[Any]:
        """The outputs, with the examples along their first axis."""
        if self.count != 0:
            return self.by_entry() or self.by_function() or self.by_loop()
        if has_unknown_size(self.metas):
            advice = size_advice(self.op, "pass at least one")
            raise ValueError(f"with no examples to go by, the result has no size; {advice}")
        return each(lambda meta: self.xp.empty_batch(meta, leaves(self.arrays)[0]), self.metas)

    def spread(self, array: Any, batched: bool) -> Any:
        return array if batched else self.xp.broadcast_to(array, (self.count, *array.shape))

    def by_entry(self) -> list[Any] | None:
        op, xp, rule = self.op, self.xp, self.op.entry.batch
        if rule is None or not has_rule(op, self.metas):
            return None
        if any(leaves(each_own(op, lambda _: False, self.batched))):  # A shared input is batched.
            return None
        rank = own_arrays(op, self.example)[0].ndim
        if not rank and (rule.axis, rule.rows) != (None, None):
            return None
        layout = Layout(op, self.attrs, rank)
        attrs = xp.bind(op, layout.attrs)[1]

        def batch_of(count: int) -> list[Any]:
            return each_own(
                op, lambda x: outline(layout.shape(x.shape, count), x.dtype), self.example
            )

        def packed(array: Any, batched: bool) -> Any:
            array = self.spread(array, batched)
            moved = xp.moveaxis(array, 0, layout.position(array.ndim - 1))
            return xp.reshape(moved, layout.shape(array.shape[1:], self.count))

        def unpacked(meta: Any, array: Any, axis: int) -> Any:
            before, size, after = array.shape[:axis], array.shape[axis], array.shape[axis + 1 :]
            split = xp.reshape(array, (*before, self.count, size // self.count, *after))
            split = xp.moveaxis(split, axis, 0)
            found = (*before, *after) if rule.rows is None else split.shape[1:]
            shape = [found[i] if n is None else n for i, n in enumerate(meta.shape)]
            return xp.reshape(split, (self.count, *shape))

        axes = grown_axes(op, batch_of(1), batch_of(2), attrs)
        if axes is None or NOWHERE in leaves(axes):
            return None
        result = xp.call(op, each_own(op, packed, self.arrays, self.batched), attrs)
        return each(unpacked, self.metas, outputs_of(op, result), axes)

    def by_function(self) -> list[Any] | None:
        function = self.op.rule("batch")
        if function is None:
            return None
        result = function(self.xp, *each(self.spread, self.arrays, self.batched), **self.attrs)
        if result is NotImplemented:
            return None
        return each(
            lambda y, x: self.xp.astype(x, y.dtype), self.metas, outputs_of(self.op, result)
        )

    def by_loop(self) -> list[Any]:
        pairs = list(zip(leaves(self.arrays), leaves(self.batched), strict=True))

        def one(*example: Any) -> list[Any]:
            parts = iter(example)
            arrays = with_leaves(self.arrays, [next(parts) if own else x for x, own in pairs])
            return leaves(outputs_of(self.op, self.xp.call(self.op, arrays, self.attrs)))

        return with_leaves(self.metas, self.xp.loop(one, [x for x, own in pairs if own]))

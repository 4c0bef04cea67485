"""Where an op can work on the shards of an array, by its `batch` and `additive` entries."""

from typing import Any, NamedTuple

from ..registry.op import Op
from .batching import NOWHERE, each_own, grown_axes, has_rule, own_arrays
from .namespace import each, has_unknown_size, leaves, outline, output_metas

# In place of an axis: each device has the whole array, or one term of it.
WHOLE, PARTIAL_SUM = "whole", "partial sum"


class Placements(NamedTuple):
    """For one axis of a mesh, the axis along which each array is cut, or one of the above."""

    inputs: list[Any]
    outputs: list[Any]


def placements(op: Op, inputs: list[Any], attrs: Any, current: list[Any]) -> Placements:
    """Keep the first of the `current` cuts that the op allows. With none, all arrays are whole.

    `inputs` are outlines of the whole arrays.
    """
    for axis in leaves(current):
        if axis not in (WHOLE, PARTIAL_SUM) and (found := cut_along(op, inputs, attrs, axis)):
            return found
    return Placements(
        *(each(lambda _: WHOLE, x) for x in (inputs, output_metas(op, inputs, attrs)))
    )


def cut_along(op: Op, inputs: list[Any], attrs: Any, axis: int) -> Placements | None:
    """The meta function tells which axis of an output follows the cut: the one that grows."""
    metas = output_metas(op, inputs, attrs)

    def longer(x: Any) -> Any:
        return outline([n + (i == axis) for i, n in enumerate(x.shape)], x.dtype)

    def have_axis(arrays: list[Any]) -> bool:
        return all(x.ndim > axis and x.shape[axis] == arrays[0].shape[axis] for x in arrays)

    own = own_arrays(op, inputs)
    if has_rule(op, metas) and have_axis(own) and is_apart(op, attrs, own[0].ndim, axis):
        grown = grown_axes(op, inputs, each_own(op, longer, inputs), attrs)
        if grown is not None and NOWHERE not in leaves(grown):
            whole = each(lambda _: WHOLE, inputs)
            return Placements(each_own(op, lambda _: axis, whole), grown)
    elif is_additive(op, attrs) and have_axis(leaves(inputs)) and not has_unknown_size(metas):
        grown = grown_axes(op, inputs, each(longer, inputs), attrs)
        if grown is not None and set(leaves(grown)) == {NOWHERE}:
            return Placements(each(lambda _: axis, inputs), each(lambda _: PARTIAL_SUM, grown))
    return None


def is_apart(op: Op, attrs: Any, rank: int, axis: int) -> bool:
    """Whether the op never mixes the slices along an axis."""
    rule: Any = op.entry.batch
    if rule.rows is not None:
        return axis == rule.rows % rank
    if rule.axis is None:
        return True
    along = attrs[rule.axis] if isinstance(rule.axis, str) else rule.axis
    if along is None:
        return not rule.flattens and axis != rank - 1
    return axis not in [one % rank for one in leaves(along)]


def is_additive(op: Op, attrs: Any) -> bool:
    declared = op.entry.additive
    if isinstance(declared, str):
        return bool(op.meta_function(declared)(**attrs))
    return bool(op.functions["additive"](**attrs)) if "additive" in op.functions else declared

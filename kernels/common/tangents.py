"""Tangents of the ops that select: they move as the elements that they chose do."""

from typing import Any

from .select.axes import Axis, axes_of, or_last


def at_indices(xp: Any, tangent: Any, indices: Any, axis: int | None) -> Any:
    if not tangent.ndim:
        return xp.broadcast_to(tangent, indices.shape)
    axis, shape = or_last(axis) % tangent.ndim, list(tangent.shape)
    shape[axis] = indices.shape[axis] if indices.ndim == tangent.ndim else 1
    return xp.reshape(xp.take_along_axis(tangent, xp.reshape(indices, shape), axis), indices.shape)


def weighted(xp: Any, tangent: Any, shares: Any) -> Any:
    """A tangent times each element's share of the gradient. With no share, even NaN gives 0."""
    return xp.where(shares == 0, 0, tangent * shares)


def by_shares(xp: Any, tangent: Any, shares: Any, axis: Axis, like: Any) -> Any:
    """The same, summed over each row, with the shape and dtype of `like`."""
    terms = weighted(xp, xp.astype(tangent, like.dtype), xp.astype(shares, like.dtype))
    return xp.reshape(xp.sum(terms, tuple(axes_of(tangent.shape, axis))), like.shape)

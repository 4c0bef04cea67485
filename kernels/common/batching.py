"""Examples that each have their own ids, as one call: they are laid end to end along the axis that
the ids index, and each example's ids are moved to its own stretch."""

from typing import Any

# JAX may have no wider integers.
MAX_LENGTH = 2**31 - 1


def can_join(ids: Any, length: int) -> bool:
    """Whether the batch's ids, each below `length`, are sure to fit the library's integers."""
    return ids.shape[0] * length < MAX_LENGTH and not str(ids.dtype).endswith(("uint32", "uint64"))


def moved_ids(xp: Any, ids: Any, length: int, from_end: bool = False) -> Any:
    """An id that is outside its own example ends up outside them all, where the op will see it."""
    starts, total = xp.positions(ids.shape[0], ids) * length, ids.shape[0] * length
    starts, ids = xp.reshape(starts, (-1, *[1] * (ids.ndim - 1))), xp.astype(ids, starts.dtype)
    before = ids
    if from_end:
        before = xp.where(ids < -length, xp.clip(ids, None, -total - 1), ids + length + starts)
    return xp.where(
        ids < 0, before, xp.where(ids < length, ids + starts, xp.clip(ids, total, None))
    )


def joined(xp: Any, array: Any, axis: int = 0) -> Any:
    """The examples end to end along an axis of theirs, which is not negative."""
    if array is None:
        return None
    count, *shape = array.shape
    shape[axis] *= count
    return xp.reshape(xp.moveaxis(array, 0, axis), shape)


def parted(xp: Any, array: Any, count: int, axis: int = 0) -> Any:
    """The reverse of `joined`."""
    if array is None:
        return None
    shape = list(array.shape)
    shape[axis : axis + 1] = count, shape[axis] // count
    return xp.moveaxis(xp.reshape(array, shape), axis, 0)

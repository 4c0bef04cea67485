"""An array as (outer, length, inner): the sizes before, along and after one axis.

An axis of None stands for the flattened array.
"""

import math
from typing import Any


def split(shape: tuple[Any, ...], axis: int | None) -> tuple[Any, Any, Any]:
    if axis is None:
        return 1, math.prod(shape), 1
    axis = checked(shape, axis)
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def with_length(
    shape: tuple[Any, ...], axis: int | None, length: Any, name: str = "x"
) -> tuple[Any, ...]:
    """`shape` with another size along `axis`."""
    if axis is None:
        return (length,)
    axis = checked(shape, axis, name)
    return (*shape[:axis], length, *shape[axis + 1 :])


def checked(shape: tuple[Any, ...], axis: int, name: str = "x") -> int:
    rank = len(shape)
    if not -rank <= axis < rank:
        allowed = f"None or in [{-rank}, {rank})" if rank else "None"
        raise ValueError(f"axis must be {allowed} for {name} of shape {shape}, got {axis}")
    return axis % rank

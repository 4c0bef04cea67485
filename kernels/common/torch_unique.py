"""torch's forms of the results of `unique` and `unique_consecutive`."""

from collections.abc import Callable

import torch
from torch import Tensor

from .torch_rules import require

# A function of the input, the axis, and whether the inverse and the counts are wanted.
Finder = Callable[[Tensor, int | None, bool, bool], tuple[Tensor, Tensor | None, Tensor | None]]


def as_torch(
    find: Finder, x: Tensor, dim: int | None, inverse: bool, counts: bool
) -> tuple[Tensor, ...]:
    """The values, the inverse and the counts, with empty tensors for those not asked for."""
    if dim is None:
        inverse = inverse or (x.is_cuda and not x.numel())  # It then has the shape of x anyway.
        values, index, tally = find(x, None, inverse, counts)
        index = index if index is None or x.ndim == 1 else index.view(x.shape)
    else:
        zeros = x.shape.count(0)
        require(x.ndim and zeros == (x.shape[dim] == 0), "the slices are empty")
        if x.is_cuda or zeros:
            values, index, tally = find(x, dim, inverse, counts)
        else:  # Here torch keeps each slice in one piece, and always gives all three.
            values, index, tally = find(x.movedim(dim, 0), 0, True, True)
            values = values.movedim(0, dim)
    return values, *(x.new_empty(0, dtype=torch.int64) if t is None else t for t in (index, tally))

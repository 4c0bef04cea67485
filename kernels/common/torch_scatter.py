"""torch's scatters, as calls that have one id for each slice."""

import torch
from torch import Tensor

from .torch_rules import INDICES, check_range, require, require_dtype


def is_expanded(x: Tensor, dim: int, index: Tensor) -> bool:
    """Whether the index sends whole slices, as it does if a list of ids was expanded to make it."""
    if index.ndim != x.ndim or not x.ndim:
        return False
    sizes = list(zip(x.shape, index.shape, index.stride(), strict=True))
    del sizes[dim]
    return all(size == given and (size == 1 or not stride) for size, given, stride in sizes)


def as_slices(
    x: Tensor, dim: int, index: Tensor, src: Tensor
) -> tuple[Tensor, int, Tensor, Tensor]:
    """The same arguments with an index that is 1-D and in range. For that, `x` may be flattened."""
    require_dtype(index, INDICES)
    require(src.dtype == x.dtype and index.numel(), "the dtypes differ, or the index is empty")
    if src.shape != index.shape:
        require(src.ndim == index.ndim, "the index and the source differ in dimensions")
        src = src[tuple(map(slice, index.shape))]
        require(src.shape == index.shape, "the index is larger than the source")
    if is_expanded(x, dim, index):
        ids = index.as_strided((index.shape[dim],), (index.stride(dim),))
        check_range(ids, x.shape[dim])
        return x, dim % x.ndim, ids, src
    # `gather` has the rules of `scatter` for the shape and the values of an index.
    ids = torch.arange(x.numel(), device=x.device).view(x.shape).gather(dim, index)
    return x.reshape(-1), 0, ids.reshape(-1), src.reshape(-1)

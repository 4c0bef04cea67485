import functools
from typing import Any

import numpy as np

import opframe

from ..common.ids import ID_LIMITS

OUT_OF_RANGE = "input must be in [0, index_num) = [0, {1}), got {0}"


def shard_index(input: Any, index_num: int, nshards: int, shard_id: int, ignore_value: int) -> Any:
    if not 0 <= shard_id < nshards:
        raise ValueError(f"shard_id must be in [0, nshards) = [0, {nshards}), got {shard_id}")
    if input.dtype.kind == "u" and ignore_value < 0:
        return opframe.TensorMeta(input.shape, "int64")
    if not -ID_LIMITS[input.dtype] <= ignore_value < ID_LIMITS[input.dtype]:
        raise ValueError(
            f"ignore_value must fit {input.dtype}, the input's dtype, got {ignore_value}"
        )
    return input


@functools.lru_cache(maxsize=256)
def shard_of(dtype: np.dtype, index_num: int, nshards: int, shard_id: int) -> tuple[int, int, int]:
    """The shard's first id, its size, and the end of all ids, as far as the dtype has them."""
    size, limit = -(-index_num // nshards), min(index_num, ID_LIMITS[dtype])
    first = min(shard_id * size, limit)
    return first, min(size, limit - first), limit

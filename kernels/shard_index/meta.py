from typing import Any

OUT_OF_RANGE = "input must be in [0, index_num) = [0, {1}), got {0}"


def shard_index(input: Any, index_num: int, nshards: int, shard_id: int, ignore_value: int) -> Any:
    if not 0 <= shard_id < nshards:
        raise ValueError(f"shard_id must be in [0, nshards) = [0, {nshards}), got {shard_id}")
    if not -(2**31) <= ignore_value < 2**31 and input.dtype.itemsize == 4:
        raise ValueError(f"ignore_value must fit int32, the input's dtype, got {ignore_value}")
    return input

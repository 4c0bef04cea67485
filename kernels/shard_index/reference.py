import numpy as np


def shard_index(
    input: np.ndarray, index_num: int, nshards: int, shard_id: int, ignore_value: int
) -> np.ndarray:
    shard, local = np.divmod(input.astype(np.int64), -(-index_num // nshards))
    dtype = np.int64 if input.dtype.kind == "u" and ignore_value < 0 else input.dtype
    return np.where(shard == shard_id, local, ignore_value).astype(dtype)

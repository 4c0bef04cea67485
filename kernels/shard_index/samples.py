from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise


def shard_index(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any] | MustRaise]:
    for shape in [(int(2 ** rng.uniform(0, 13)), 1), (3, int(rng.integers(1, 50))), (), (0, 1)]:
        index_num = int(2 ** rng.uniform(0, 8 * dtype.itemsize - 1.01))
        nshards = int(rng.integers(1, 9))
        yield {
            "input": rng.integers(0, index_num, shape, dtype),
            "index_num": index_num,
            "nshards": nshards,
            "shard_id": int(rng.integers(nshards)),
            "ignore_value": int(rng.integers(-5, 5)),
        }
    past = {"input": np.arange(21, dtype=dtype), "index_num": 20, "nshards": 2, "shard_id": 1}
    yield MustRaise(past, match="got 20")

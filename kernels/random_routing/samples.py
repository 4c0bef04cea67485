from collections.abc import Iterator
from typing import Any

import numpy as np


def random_routing(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    id_dtype = "int32" if dtype.itemsize == 2 else "int64"
    for tokens in (0, 1, int(rng.integers(2, 2000))):
        yield {
            "prob": rng.random(tokens).astype(dtype),
            "topk_value": (rng.random((tokens, 2)) / 2).astype(dtype),
            "topk_idx": rng.integers(-1, 64, (tokens, 2)).astype(id_dtype),
        }

from collections.abc import Iterator
from typing import Any

import numpy as np


def number_count(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    experts = int(2 ** rng.uniform(0, 17))
    for shape in [(int(2 ** rng.uniform(0, 12)), int(rng.integers(1, 9))), (), (0, 2)]:
        numbers = rng.integers(-1, experts + 1, shape).astype(dtype)
        yield {"numbers": numbers, "upper_range": experts}

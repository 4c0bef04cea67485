from collections.abc import Iterator
from typing import Any

import numpy as np

from ..common.select import sampling
from . import reference

median = sampling.medians


def median_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for call in sampling.medians(dtype, rng):
        out, indices = reference.median(**call)
        yield call | {"out_grad": sampling.gradient_like(out, rng), "indices": indices}

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..common.select import sampling
from . import reference

median = sampling.medians


def median_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[Any]:
    for call in sampling.medians(dtype, rng):
        out, indices = reference.median(**call)
        yield call | {"out_grad": sampling.gradient_like(out, rng), "indices": indices}
    yield sampling.bad_index(dtype, (), axis=0, mode="min")

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..common.select import sampling
from . import reference

quantile = sampling.quantiles


def quantile_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for call in sampling.quantiles(dtype, rng):
        yield call | {"out_grad": sampling.gradient_like(reference.quantile(**call), rng)}

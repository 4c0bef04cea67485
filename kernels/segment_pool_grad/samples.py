"""Valid calls of segment_pool_grad, for `opframe check`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..segment_pool import reference, samples


def segment_pool_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for call in samples.segment_pool(dtype, rng):
        out = reference.segment_pool(**call)
        yield call | {"out": out, "out_grad": rng.normal(size=out.shape).astype(dtype)}

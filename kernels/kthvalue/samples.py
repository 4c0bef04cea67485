from collections.abc import Iterator
from typing import Any

import numpy as np

from ..common.select import sampling
from . import reference


def kthvalue(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for x, axis, length in sampling.rows(dtype, rng):
        k = int(rng.integers(1, length + 1))
        yield {"x": x, "k": k, "axis": axis, "keepdim": bool(rng.integers(2))}


def kthvalue_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[Any]:
    for call in kthvalue(dtype, rng):
        out, indices = reference.kthvalue(**call)
        yield call | {"indices": indices, "out_grad": sampling.gradient_like(out, rng)}
    yield sampling.bad_index(dtype, (), k=1)

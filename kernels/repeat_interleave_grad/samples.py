"""Valid calls of repeat_interleave_grad, for `opframe check`."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..repeat_interleave.samples import repeat_interleave


def repeat_interleave_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    return with_gradients(repeat_interleave(dtype, rng), rng)


def with_gradients(
    calls: Iterable[dict[str, Any]], rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    for call in calls:
        out = np.repeat(call["x"], call["repeats"], call["axis"])
        call.pop("output_size", None)
        yield call | {"out_grad": rng.integers(-99, 99, out.shape).astype(out.dtype)}

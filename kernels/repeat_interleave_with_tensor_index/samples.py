from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise

from ..common.axis import split
from ..repeat_interleave.samples import repeat_interleave, with_gradients


def repeat_interleave_with_tensor_index(
    dtype: np.dtype, rng: np.random.Generator
) -> Iterator[dict[str, Any] | MustRaise]:
    yield from valid_calls(dtype, rng)
    x = np.zeros(3, dtype)
    yield MustRaise({"x": x, "repeats": np.array([2, -1, 2])}, match="holds -1")
    yield MustRaise({"x": x, "repeats": np.array([2, 900, 2]), "output_size": 5}, match="904")


def valid_calls(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    for number, call in enumerate(repeat_interleave(dtype, rng)):
        repeats = rng.integers(0, call["repeats"] + 1, split(call["x"].shape, call["axis"])[1])
        yield call | {"repeats": repeats, "output_size": int(repeats.sum()) if number % 2 else None}
    yield call | {"x": rng.integers(0, 9, (3, 4)).astype(dtype), "repeats": rng.integers(0, 4, 1)}


def repeat_interleave_with_tensor_index_grad(
    dtype: np.dtype, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    return with_gradients(valid_calls(dtype, rng), rng)

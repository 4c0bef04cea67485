"""Valid calls of masked_select and its gradient, for `opframe check`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opframe.testing import MustRaise


def values(shape: tuple[int, ...], dtype: np.dtype, rng: np.random.Generator) -> np.ndarray:
    """Small integers, whose sums are exact in any order."""
    real, imag = rng.integers(0 if dtype.kind in "bu" else -8, 9, (2, *shape))
    return np.asarray(real + 1j * imag if dtype.kind == "c" else real).astype(dtype)


def masked_select(dtype: np.dtype, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    a, b, c = (int(size) for size in rng.integers(2, [5, 60, 40]))
    whole = (a, b, c)
    alike = [(shape, shape) for shape in [(17_000 + b,), whole, (), (0, a)]]
    unlike = [(whole, (b, 1)), ((c,), whole), ((a, 1, c), (b, 1)), ((b, 1), (b, c)), ((1,), (0,))]
    for shape, mask_shape in alike + unlike:
        yield {"x": values(shape, dtype, rng), "mask": np.asarray(rng.random(mask_shape) < 0.6)}


def masked_select_grad(dtype: np.dtype, rng: np.random.Generator) -> Iterator[Any]:
    for call in masked_select(dtype, rng):
        count = int(np.broadcast_arrays(call["x"], call["mask"])[1].sum())
        yield call | {"out_grad": values((count,), dtype, rng)}
    for x in (np.ones(3, dtype), np.ones(1, dtype)):
        call = {"x": x, "mask": np.ones(3, bool), "out_grad": np.ones(2, dtype)}
        yield MustRaise(call, match="mask selects 3")
